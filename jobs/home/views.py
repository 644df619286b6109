"""The overview: what runs and waits now, and what the viewer's workspaces have used."""

from datetime import timedelta
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum, Value
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.vary import vary_on_headers

from accounts.access import Role, SignedInRequest, is_site_admin, workspaces_for
from accounts.consistency import one_moment
from accounts.models import User
from jobs.access import visible_jobs
from jobs.home.charts import ranked, usage_to_charts
from jobs.home.usage import Period, Span, measure
from jobs.models import ACTIVE_STATES, State
from pools.access import visible_pools
from pools.models import Allocation

ROWS = 6
PERIODS = {
    "day": (_("24 hours"), timedelta(minutes=20), 72),
    "week": (_("7 days"), timedelta(hours=2), 84),
    "month": (_("30 days"), timedelta(hours=8), 90),
}


@vary_on_headers("HX-Request")
@one_moment()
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
        "setup": setup(user, has_cluster=any(not pool.local for pool in pools)),
    }
    return render(request, "jobs/home/page.html", context | use(user, request.GET.get("period", "")))


def allocations_for(user: User) -> QuerySet[Allocation]:
    if is_site_admin(user):  # Also those of deleted workspaces.
        return Allocation.objects.all()
    return Allocation.objects.filter(workspace__in=workspaces_for(user))


def activity(user: User) -> dict[str, Any]:
    jobs = visible_jobs(user).select_related("owner").defer("secrets")
    active = jobs.filter(state__in=ACTIVE_STATES)
    queued = Q(state=State.QUEUED)
    failed = jobs.filter(state=State.FAILED, finished_at__gte=timezone.now() - timedelta(days=1))
    return {
        "has_jobs": jobs.exists(),
        "counts": active.aggregate(running=Count("pk", filter=~queued), waiting=Count("pk", filter=queued)),
        "failures": failed.count(),
        "cards": allocations_for(user)
        .filter(released_at=None)
        .aggregate(held=Sum("cards", default=0))["held"],
        "running": active.exclude(queued)[:ROWS],
        "waiting": active.filter(queued).order_by("-priority", "created_at")[:ROWS],
        "ended": jobs.filter(owner=user).exclude(state__in=ACTIVE_STATES)[:ROWS],
    }


def use(user: User, choice: str) -> dict[str, Any]:
    choice = choice if choice in PERIODS else "day"
    _label, step, steps = PERIODS[choice]
    period = Period(timezone.now(), step, steps)
    pool = Coalesce("pool__name", Value(gettext("Deleted pools")))
    workspace = Coalesce("workspace__name", Value(gettext("Deleted workspaces")))
    rows = (
        allocations_for(user)
        .filter(Q(released_at=None) | Q(released_at__gt=period.start))
        .values_list(pool, workspace, "owner__username", "cards", "created_at", "released_at")
    )
    usage = measure(map(Span._make, rows.iterator()), period)
    return {
        "period": period,
        "choice": choice,
        "periods": {name: label for name, (label, *_rest) in PERIODS.items()},
        "charts": usage_to_charts(usage, period),
        "by_workspace": ranked(usage.by_workspace),
        "by_user": ranked(usage.by_user),
    }


def setup(user: User, has_cluster: bool) -> dict[str, bool]:
    """Which of a site admin's first steps are done."""
    if not is_site_admin(user):
        return {}
    return {"cluster": has_cluster, "people": User.objects.exclude(pk=user.pk).exists()}
