from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from pools import access
from pools.forms.storage import StorageForm
from pools.models import Storage
from pools.pages.common import edit, remove, visible_pool


@require_GET
def index(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    items = access.visible_storage(request.user).filter(pool=found).prefetch_related("workspaces")
    return render(request, "pools/storage.html", {"pool": found, "items": items})


@site_admin_required
def change(request: SignedInRequest, pool: str, storage: str = "") -> HttpResponse:
    found = visible_pool(request, pool)
    instance = get_object_or_404(found.storage, name=storage) if storage else Storage(pool=found)
    back = reverse("pools:storage", args=[found])
    title = _("Storage %s") % storage if storage else _("New storage")
    return edit(request, StorageForm, instance, back, title=title, back=back, back_label=found)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, pool: str, storage: str) -> HttpResponse:
    remove(request, get_object_or_404(visible_pool(request, pool).storage, name=storage))
    return redirect("pools:storage", pool)
