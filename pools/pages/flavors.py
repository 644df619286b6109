from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, is_site_admin, site_admin_required
from accounts.pages.submitting import attempt
from pools import changes, flavors
from pools.capacity.usage import usage
from pools.forms.small import FlavorForm
from pools.models import Flavor
from pools.pages.common import edit, remove, visible_pool


@require_GET
def index(request: SignedInRequest, pool: str) -> HttpResponse:
    now = usage(visible_pool(request, pool))
    suggested = flavors.suggestions(now.pool, now.nodes) if is_site_admin(request.user) else []
    context = {"pool": now.pool, "offers": flavors.offers(now.pool, now), "suggested": suggested}
    return render(request, "pools/flavors.html", context)


@site_admin_required
def change(request: SignedInRequest, pool: str, flavor: str = "") -> HttpResponse:
    found = visible_pool(request, pool)
    instance = get_object_or_404(found.flavors, name=flavor) if flavor else Flavor(pool=found)
    back = reverse("pools:flavors", args=[found])
    title = _("Flavor %s") % flavor if flavor else _("New flavor")
    return edit(request, FlavorForm, instance, back, title=title, back=back, back_label=found)


@site_admin_required
@require_POST
def accept(request: SignedInRequest, pool: str) -> HttpResponse:
    """Add the suggested flavors that are named."""
    now = usage(visible_pool(request, pool))
    names = request.POST.get("names", "").split()

    @transaction.atomic
    def add() -> None:
        chosen = [flavor for flavor in flavors.suggestions(now.pool, now.nodes) if flavor.name in names]
        if not chosen:
            raise ValidationError(_("The suggestions have changed. Choose again."))
        for flavor in chosen:
            changes.save(request.user, flavor)

    attempt(request, add, _("Added."))
    return redirect("pools:flavors", now.pool)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, pool: str, flavor: str) -> HttpResponse:
    remove(request, get_object_or_404(visible_pool(request, pool).flavors, name=flavor))
    return redirect("pools:flavors", pool)
