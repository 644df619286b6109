"""A pool's first tab: its nodes, and who holds their cards."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, is_site_admin, site_admin_required, workspaces_for
from core.database import read_snapshot
from core.forms.submitting import run_action
from pools import changes
from pools.capacity import PoolNode
from pools.capacity.usage import usage
from pools.models import Allocation
from pools.sizes import Size
from pools.web.pages.common import live, visible_pool

NODES_A_PAGE = 128
MOST_CARDS_DRAWN = 32
COLOURS = 6


@dataclass(frozen=True)
class NodeShare:
    """A job's part of a node. `allocation` is None for a job that the viewer may not see."""

    cards: int
    allocation: Allocation | None

    @property
    def tone(self) -> str:
        return f"job-{self.allocation.pk % COLOURS + 1}" if self.allocation else "hidden"


@dataclass(frozen=True)
class NodeRow:
    node: PoolNode
    shares: list[NodeShare]

    @property
    def used(self) -> Size:
        return self.node.total - self.node.free

    @property
    def cells(self) -> list[str]:
        """A tone for each card, or none if there are too many to draw."""
        if self.node.total.accelerators > MOST_CARDS_DRAWN:
            return []
        taken = [share.tone for share in self.shares for _card in range(share.cards)]
        taken += ["foreign"] * self.node.foreign.accelerators
        return taken + ["free" if self.node.usable else "barred"] * self.node.free.accelerators


@require_GET
@read_snapshot()
def detail(request: SignedInRequest, pool: str) -> HttpResponse:
    now = usage(visible_pool(request, pool))
    wanted = request.GET.get("node", "").strip().lower()
    nodes = [node for node in now.nodes if wanted in node.name.lower()]
    page = Paginator(nodes, NODES_A_PAGE).get_page(request.GET.get("page"))
    # Any pool's, since pools may share nodes.
    held = Allocation.objects.filter(released_at=None, workspace__in=workspaces_for(request.user))
    held = held.select_related("workspace", "owner").annotate(job_id=F("attempt__job"))
    visible = {allocation.job_id: allocation for allocation in held}
    context = {
        "pool": now.pool,
        "now": now,
        "page": page,
        "may_exclude": is_site_admin(request.user) and not (now.pool.local or now.pool.declared_nodes),
        "rows": [NodeRow(node, _shares(node, visible)) for node in page],
        "excluded_elsewhere": sorted(set(now.pool.excluded_nodes) - {node.name for node in now.nodes}),
    }
    return live(request, "capacity.html", context)


@site_admin_required
@require_POST
def exclude_node(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    if node := request.POST.get("allow"):
        found.excluded_nodes = [name for name in found.excluded_nodes if name != node]
        done = _("%s takes new jobs again.")
    else:
        found.excluded_nodes.append(node := request.POST.get("exclude", ""))
        done = _("New jobs are kept off %s. Those on it go on.")
    run_action(request, done % node, changes.save, found)
    return redirect(found)


def _shares(node: PoolNode, visible: Mapping[str, Allocation]) -> list[NodeShare]:
    cards: Counter[str] = Counter()
    for holder in node.ours:
        cards[holder.job_id if holder.job_id in visible else ""] += holder.requests.get(node.accelerator, 0)
    return [NodeShare(count, visible.get(job_id)) for job_id, count in cards.most_common()]
