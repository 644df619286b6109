from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from accounts.models import Workspace
from pools import access
from pools.forms.small import GrantForm
from pools.models import Grant
from pools.pages.common import edit, remove, visible_pool


@require_GET
def index(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    held = found.allocations.filter(released_at=None).values_list("workspace").annotate(Sum("cards"))
    cards = dict(held)
    grants = access.visible_grants(request.user).filter(pool=found).select_related("workspace")
    context = {
        "pool": found,
        "rows": [(grant, cards.get(grant.workspace_id, 0)) for grant in grants],
        "more_to_grant": Workspace.objects.exclude(pools=found).exists(),
    }
    return render(request, "pools/grants.html", context)


@site_admin_required
def change(request: SignedInRequest, pool: str, workspace: str = "") -> HttpResponse:
    found = visible_pool(request, pool)
    grant = get_object_or_404(found.grants, workspace__name=workspace) if workspace else Grant(pool=found)
    back = reverse("pools:grants", args=[found])
    title = _("Grant to %s") % workspace if workspace else _("Grant to a workspace")
    lead = _(
        "Workspaces that share a namespace, a volume or a privileged pool are not isolated from each other."
    )
    return edit(request, GrantForm, grant, back, title=title, lead=lead, back=back, back_label=found)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, pool: str, workspace: str) -> HttpResponse:
    remove(request, get_object_or_404(visible_pool(request, pool).grants, workspace__name=workspace))
    return redirect("pools:grants", pool)
