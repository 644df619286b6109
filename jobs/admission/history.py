"""What the scheduler knows of the past: each member's recent use, and how long jobs like a given one ran."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from django.db.models import Q, TextField
from django.db.models.functions import Cast

from jobs.admission.scheduler.order import HALF_LIFE, decayed, use_after
from jobs.admission.scheduler.snapshot import Use, use_per_second
from jobs.models import Job, State
from pools.capacity.demand import Demand
from pools.models import Allocation

REMEMBERED = timedelta(seconds=10 * HALF_LIFE)
SETTLING_SECONDS = 600
MOST_PAST_JOBS = 5000
Likeness = tuple[int, str, str, int, int]
LIKENESS_FIELDS = ("owner_id", "name", "kind", "instance_count", "cards")


def recent_use(now: datetime) -> Use:
    settled = datetime.fromtimestamp((now.timestamp() // SETTLING_SECONDS - 1) * SETTLING_SECONDS, UTC)
    use = defaultdict(float, use_after(settled_use(settled), (), (now - settled).total_seconds()))
    for key, more in _use(Q(released_at=None) | Q(released_at__gt=settled), now).items():
        use[key] += more
    return dict(use)


@lru_cache(maxsize=1)
def settled_use(until: datetime) -> Use:
    """Return the use of what was released by then. That never changes, so it is read only now and then."""
    return _use(Q(released_at__range=(until - REMEMBERED, until)), until)


def likeness(owner: int, name: str, kind: str, instances: int, cards: int) -> Likeness:
    """Jobs are alike if one member gave them the same size, and the same name apart from its numbers."""
    return owner, re.sub(r"\d+", "", name).casefold(), kind, instances, cards


def past_runs() -> dict[Likeness, list[float]]:
    """Return the seconds of the latest jobs that succeeded in one go, shortest first."""
    jobs = Job.objects.filter(state=State.SUCCEEDED, attempt_number=1).exclude(started_at=None)
    runs = defaultdict(list)
    rows = jobs.order_by("-created_at").values_list("started_at", "finished_at", *LIKENESS_FIELDS)
    for started_at, finished_at, *like in rows[:MOST_PAST_JOBS]:
        runs[likeness(*like)].append((finished_at - started_at).total_seconds())
    return {like: sorted(seconds) for like, seconds in runs.items()}


def _use(which: Q, now: datetime) -> Use:
    use: Use = defaultdict(float)
    rows = Allocation.objects.filter(which, pool__isnull=False, used_since__isnull=False)
    columns = ("pool__name", "workspace", "owner", "used_since", "released_at", "cards")
    for pool, workspace, owner, start, end, cards, demand in rows.values_list(
        *columns, Cast("demand", TextField())
    ).iterator():
        seconds = decayed(start.timestamp(), (end or now).timestamp(), now.timestamp())
        use[pool, workspace, owner] += seconds * (cards or _rate(demand))
    return use


@lru_cache(maxsize=1024)
def _rate(demand: str) -> float:
    try:
        return use_per_second(Demand.model_validate_json(demand).charged)
    except ValueError:  # The first release stored another form.
        return 0
