"""The overview: what runs and waits now, and what the viewer's workspaces have used."""

from datetime import timedelta
from typing import Any

from django.db.models import Count, Q, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.vary import vary_on_headers

from accounts.access import Role, SignedInRequest, is_site_admin, workspaces_for
from accounts.models import User
from core.database import read_snapshot
from jobs.models import ACTIVE_STATES, State
from jobs.models.access import visible_jobs
from jobs.usage.accounting.levels import Levels
from jobs.usage.accounting.periods import Period
from jobs.usage.accounting.spans import allocations_for, read_spans
from jobs.usage.accounting.tally import Tally
from jobs.web.pages.charts import levels_to_charts
from pools.access import visible_pools
from pools.capacity.sources import nodes_of
from pools.models import Pool, Quarantine

ROWS = 6
PERIODS = {
    "day": (_("24 hours"), timedelta(days=1)),
    "week": (_("7 days"), timedelta(days=7)),
    "month": (_("30 days"), timedelta(days=30)),
}


@vary_on_headers("HX-Request")
@read_snapshot()
def home(request: SignedInRequest) -> HttpResponse:
    user = request.user
    context = activity(user)
    if "HX-Request" in request.headers:
        return render(request, "jobs/home/activity.html", context)
    pools = list(visible_pools(user))
    context |= {
        "in_a_workspace": workspaces_for(user).exists(),
        "may_submit": workspaces_for(user, Role.MEMBER).exists(),
        "has_local_pool": any(pool.local for pool in pools),
        "unreachable": [pool for pool in pools if not pool.reachable],
        "quarantines": quarantines(pools) if is_site_admin(user) else [],
        "setup": setup(user, has_cluster=any(not pool.local for pool in pools)),
    }
    return render(request, "jobs/home/page.html", context | use(user, request.GET.get("period", "")))


def quarantines(pools: list[Pool]) -> list[tuple[Pool, str]]:
    """Return the pools that have quarantined nodes, with those nodes' names."""
    active = list(Quarantine.objects.exclude(since=None))
    suspect = [pool for pool in pools if any(each.cluster_id == pool.cluster_id for each in active)]
    found = []
    for pool_id, nodes in nodes_of(suspect).items():
        pool = next(each for each in suspect if each.pk == pool_id)
        own = {node.name for node in nodes or ()}
        names = [each.node for each in active if each.cluster_id == pool.cluster_id]
        if names := [name for name in names if name in own or nodes is None or pool.declared_nodes]:
            found.append((pool, ", ".join(names)))
    return found


def activity(user: User) -> dict[str, Any]:
    jobs = visible_jobs(user).select_related("owner").prefetch_related("pools__profile").defer("secrets")
    active = jobs.filter(state__in=ACTIVE_STATES)
    queued = Q(state=State.QUEUED)
    failed = jobs.filter(state=State.FAILED, finished_at__gte=timezone.now() - timedelta(days=1))
    return {
        "has_jobs": jobs.exists(),
        "counts": active.aggregate(running=Count("pk", filter=~queued), waiting=Count("pk", filter=queued)),
        "failures": failed.count(),
        "cards": allocations_for(user)
        .filter(released_at=None, used_since__isnull=False)
        .aggregate(held=Sum("cards", default=0))["held"],
        "running": active.exclude(queued)[:ROWS],
        "waiting": active.filter(queued).order_by("created_at")[:ROWS],
        "ended": jobs.filter(owner=user).exclude(state__in=ACTIVE_STATES)[:ROWS],
    }


def use(user: User, choice: str) -> dict[str, Any]:
    choice = choice if choice in PERIODS else "day"
    now = timezone.now()
    period = Period(now - PERIODS[choice][1], now)
    levels, by_workspace, by_user = Levels(period), Tally(period, ["workspace"]), Tally(period, ["member"])
    read_spans(allocations_for(user), period, levels, by_workspace, by_user)
    return {
        "period": period,
        "choice": choice,
        "periods": {name: label for name, (label, _length) in PERIODS.items()},
        "charts": levels_to_charts(levels, user),
        "by_workspace": [(row.group["workspace"], row) for row in by_workspace.rows()],
        "by_user": [(row.group["member"], row) for row in by_user.rows()],
    }


def setup(user: User, has_cluster: bool) -> dict[str, bool]:
    """Return which of a site admin's first steps are done."""
    if not is_site_admin(user):
        return {}
    return {"cluster": has_cluster, "people": User.objects.exclude(pk=user.pk).exists()}
