"""The tabs on which a pool lists its flavors, storage, grants and images, and their forms."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, is_site_admin, site_admin_required
from accounts.models import User, Workspace
from core.forms.submitting import run_action
from pools import access, changes, exposure, flavors, pull_secrets
from pools.capacity.usage import usage
from pools.models import Flavor, Grant, Storage
from pools.web.forms.grant import GrantForm
from pools.web.forms.images import ImagesForm, PullSecretForm
from pools.web.forms.small import FlavorForm
from pools.web.forms.storage import StorageForm
from pools.web.pages.common import edit, remove, visible_pool


@require_GET
def flavor_list(request: SignedInRequest, pool: str) -> HttpResponse:
    now = usage(visible_pool(request, pool))
    suggested = flavors.suggestions(now.pool, now.nodes) if is_site_admin(request.user) else []
    context = {"pool": now.pool, "offers": flavors.offers(now.pool, now), "suggested": suggested}
    return render(request, "pools/flavors.html", context)


@site_admin_required
def edit_flavor(request: SignedInRequest, pool: str, flavor: str = "") -> HttpResponse:
    found = visible_pool(request, pool)
    instance = get_object_or_404(found.flavors, name=flavor) if flavor else Flavor(pool=found)
    back = reverse("pools:flavors", args=[found])
    title = _("Flavor %s") % flavor if flavor else _("New flavor")
    return edit(request, FlavorForm, instance, back, title=title, back=back, back_label=found)


@site_admin_required
@require_POST
def accept_flavors(request: SignedInRequest, pool: str) -> HttpResponse:
    """Add the suggested flavors that are named."""
    now = usage(visible_pool(request, pool))
    names = request.POST.get("names", "").split()

    @transaction.atomic
    def add(user: User) -> None:
        chosen = [flavor for flavor in flavors.suggestions(now.pool, now.nodes) if flavor.name in names]
        if not chosen:
            raise ValidationError(_("The suggestions have changed. Choose again."))
        for flavor in chosen:
            changes.save(user, flavor)

    run_action(request, _("Added."), add)
    return redirect("pools:flavors", now.pool)


@site_admin_required
@require_POST
def delete_flavor(request: SignedInRequest, pool: str, flavor: str) -> HttpResponse:
    remove(request, get_object_or_404(visible_pool(request, pool).flavors, name=flavor))
    return redirect("pools:flavors", pool)


@require_GET
def storage_list(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    items = access.visible_storage(request.user).filter(pool=found).prefetch_related("workspaces")
    return render(request, "pools/storage.html", {"pool": found, "items": items})


@site_admin_required
def edit_storage(request: SignedInRequest, pool: str, storage: str = "") -> HttpResponse:
    found = visible_pool(request, pool)
    instance = get_object_or_404(found.storage, name=storage) if storage else Storage(pool=found)
    back = reverse("pools:storage", args=[found])
    title = _("Storage %s") % storage if storage else _("New storage")
    return edit(request, StorageForm, instance, back, title=title, back=back, back_label=found)


@site_admin_required
@require_POST
def delete_storage(request: SignedInRequest, pool: str, storage: str) -> HttpResponse:
    remove(request, get_object_or_404(visible_pool(request, pool).storage, name=storage))
    return redirect("pools:storage", pool)


@require_GET
def grant_list(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    held = found.allocations.filter(released_at=None).values_list("workspace").annotate(Sum("cards"))
    cards = dict(held)
    grants = access.visible_grants(request.user).filter(pool=found).select_related("workspace")
    problems = found.namespace_problems()
    shows_gaps = is_site_admin(request.user) and not found.local  # They name other workspaces.
    shared = exposure.of_grants(found) if shows_gaps else {}
    context = {
        "pool": found,
        "rows": [
            (grant, cards.get(grant.workspace_id, 0), problems.get(grant.workspace_id), shared.get(grant.pk))
            for grant in grants
        ],
        "gaps": exposure.of_profile(found) if shows_gaps else [],
        "more_to_grant": Workspace.objects.exclude(pools=found).exists(),
    }
    return render(request, "pools/grants.html", context)


@site_admin_required
def edit_grant(request: SignedInRequest, pool: str, workspace: str = "") -> HttpResponse:
    found = visible_pool(request, pool)
    grant = get_object_or_404(found.grants, workspace__name=workspace) if workspace else Grant(pool=found)
    back = reverse("pools:grants", args=[found])
    title = _("Grant to %s") % workspace if workspace else _("Grant to a workspace")
    lead = (
        "" if found.local else _("To keep workspaces apart, give each a namespace and a folder of its own.")
    )
    return edit(request, GrantForm, grant, back, title=title, lead=lead, back=back, back_label=found)


@site_admin_required
@require_POST
def delete_grant(request: SignedInRequest, pool: str, workspace: str) -> HttpResponse:
    remove(request, get_object_or_404(visible_pool(request, pool).grants, workspace__name=workspace))
    return redirect("pools:grants", pool)


@site_admin_required
def images(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    return edit(request, ImagesForm, found, request.path, "pools/images.html", pool=found)


@site_admin_required
def add_pull_secret(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    back = reverse("pools:images", args=[found])
    lead = _("To change the password of a secret that was created here, create it again under the same name.")
    title = _("New pull secret")
    return edit(request, PullSecretForm, found, back, title=title, lead=lead, back=back, back_label=found)


@site_admin_required
@require_POST
def remove_pull_secret(request: SignedInRequest, pool: str) -> HttpResponse:
    found, name = visible_pool(request, pool), request.POST.get("name", "")
    run_action(request, _("%s is removed.") % name, pull_secrets.remove, found, name)
    return redirect("pools:images", found)
