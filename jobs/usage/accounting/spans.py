"""Reads allocations as spans of use. A month may have 100,000, so they pass by once and are not kept."""

from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from django.db.models import CharField, F, FloatField, Func, Q, QuerySet, Value
from django.db.models.functions import Cast, Coalesce, Concat, NullIf

from accounts.access import is_site_admin, workspaces_for
from accounts.models import User
from jobs.usage.accounting.periods import Period
from pools.models import Allocation

NAMES = {"workspace": "workspace__name", "member": "owner__username", "pool": "pool__name"}


class Span(NamedTuple):
    """One attempt's stay in one pool. A deleted thing's name is None. Times are seconds since 1970."""

    workspace: str | None
    member: str | None
    pool: str | None
    job: str
    attempt: str
    cards: int
    hourly_price: Decimal | None
    unpriced_instances: int
    queued: float | None
    start: float | None  # None while in Volcano's or Kueue's queue, or if it never left that.
    end: float


class Collector(Protocol):
    def add(self, span: Span) -> None: ...


class Seconds(Func):
    """A time as seconds since 1970. Making datetimes would take longer than all the sums."""

    template = "EXTRACT(EPOCH FROM %(expressions)s)::float8"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "ROUND((JULIANDAY(%(expressions)s) - JULIANDAY('1970-01-01')) * 86400, 3)"
        return self.as_sql(compiler, connection, template=template, **context)


def allocations_for(user: User) -> QuerySet[Allocation]:
    if is_site_admin(user):  # Also those of deleted workspaces.
        return Allocation.objects.all()
    return Allocation.objects.filter(workspace__in=workspaces_for(user))


def read_spans(allocations: QuerySet[Allocation], period: Period, *collectors: Collector) -> None:
    """Give each collector what was allocated in the period, in the order in which its use began."""
    # One whose job was deleted before keys were kept counts as a job of its own.
    job = Coalesce(NullIf("job_key", Value("")), Cast("pk", CharField()))
    rows = (
        allocations.filter(Q(released_at=None) | Q(released_at__gt=period.start))
        .filter(Q(created_at__lt=period.end) | Q(used_since__lt=period.end))
        .order_by(F("used_since").asc(nulls_last=True))
        .values_list(
            *NAMES.values(),
            job,
            Concat(job, Value("/"), Cast("attempt_number", CharField())),
            "cards",
            "hourly_price",
            "unpriced_instances",
            Seconds("queued_at"),
            Seconds("used_since"),
            Coalesce(Seconds("released_at"), Value(period.end.timestamp())),
        )
    )
    for span in map(Span._make, rows.iterator()):
        for collector in collectors:
            collector.add(span)
