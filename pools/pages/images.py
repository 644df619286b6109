from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.access import SignedInRequest, site_admin_required
from accounts.pages.submitting import attempt
from pools import pull_secrets
from pools.forms.images import ImagesForm, PullSecretForm
from pools.pages.common import edit, visible_pool


@site_admin_required
def index(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    return edit(request, ImagesForm, found, request.path, "pools/images.html", pool=found)


@site_admin_required
def add_secret(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    back = reverse("pools:images", args=[found])
    lead = _("To change the password of a secret that was created here, create it again under the same name.")
    title = _("New pull secret")
    return edit(request, PullSecretForm, found, back, title=title, lead=lead, back=back, back_label=found)


@site_admin_required
@require_POST
def remove_secret(request: SignedInRequest, pool: str) -> HttpResponse:
    found, name = visible_pool(request, pool), request.POST.get("name", "")
    attempt(request, lambda: pull_secrets.remove(request.user, found, name), _("%s is removed.") % name)
    return redirect("pools:images", found)
