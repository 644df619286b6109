"""The parameters and final metrics that the job list shows, and sorts by."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

from django.db.models import F, FilteredRelation, Q, QuerySet

from jobs.logs.curves.figures import Family, chart_order, family_of
from jobs.models import Job, Metric, Parameter
from jobs.models.tracking import LONGEST_NAME, NamedValue

PARAMETERS, METRICS = "parameters", "metrics"
MOST_COLUMNS = 12
USUAL_PARAMETERS, USUAL_METRICS = 3, 2


@dataclass(frozen=True)
class Column:
    relation: str
    name: str

    def __str__(self) -> str:
        return f"{self.relation}.{self.name}"

    @property
    def reversed(self) -> str:
        """The `order` that puts its highest value first."""
        return f"-{self}"

    @classmethod
    def named(cls, text: str) -> Self | None:
        """Read `parameters.LR` or `metrics.loss`."""
        relation, _dot, name = text.strip().partition(".")
        is_column = relation.lower() in (PARAMETERS, METRICS) and 0 < len(name) <= LONGEST_NAME
        return cls(relation.lower(), name) if is_column and name.isprintable() else None


Values = dict[Column, NamedValue]  # One job's.


def values_of(jobs: Sequence[Job]) -> list[Values]:
    found: dict[str, Values] = {job.pk: {} for job in jobs}
    for relation, model in ((PARAMETERS, Parameter), (METRICS, Metric)):
        for each in model.objects.filter(job__in=list(found)):
            found[each.job_id][Column(relation, each.name)] = each
    return list(found.values())


def in_order(jobs: QuerySet[Job], column: Column, descending: bool) -> QuerySet[Job]:
    """Sort by the column: numbers first, then texts, then the jobs that have no such value."""
    joined = FilteredRelation(column.relation, condition=Q(**{f"{column.relation}__name": column.name}))
    keys = (F(f"sorted_by__{part}") for part in ("number", "text"))
    order = (key.desc(nulls_last=True) if descending else key.asc(nulls_last=True) for key in keys)
    return jobs.alias(sorted_by=joined).order_by(*order, "-created_at", "-id")


def columns_of(jobs: Sequence[Values]) -> list[Column]:
    """Return every column in which one of the jobs has a value."""
    parameters = {column.name for column in chain(*jobs) if column.relation == PARAMETERS}
    metrics = {column.name for column in chain(*jobs) if column.relation == METRICS}
    return [
        *(Column(PARAMETERS, name) for name in sorted(parameters)),
        *(Column(METRICS, name) for name in sorted(metrics, key=chart_order)),
    ]


def usual_columns(jobs: Sequence[Values]) -> list[Column]:
    """Return the parameters that vary most among the jobs, and their commonest losses and accuracies."""
    texts = {(column, each.text) for job in jobs for column, each in job.items()}
    values = Counter(column.name for column, _text in texts if column.relation == PARAMETERS)
    varying = sorted((name for name in values if values[name] > 1), key=lambda name: (-values[name], name))
    if not varying:
        return []
    counts = Counter(column.name for column in chain(*jobs) if column.relation == METRICS)
    results = (name for name in counts if family_of(name.lower()) <= Family.ACCURACY)
    commonest = sorted(results, key=lambda name: (-counts[name], chart_order(name)))
    return [
        *(Column(PARAMETERS, name) for name in sorted(varying[:USUAL_PARAMETERS])),
        *(Column(METRICS, name) for name in commonest[:USUAL_METRICS]),
    ]


def chosen_columns(names: Iterable[str]) -> list[Column]:
    return list(dict.fromkeys(filter(None, map(Column.named, names))))[:MOST_COLUMNS]
