"""What the sampler reads from the database, and the summaries that it writes."""

from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from core.resilience import logging_errors
from jobs.models import Attempt, Instance, InstanceState, Phase, UsageSummary
from jobs.planning import ResolvedSpec, make_plan
from jobs.planning.render import labels
from jobs.usage.accounting import idle
from jobs.usage.recorder import Recorder
from jobs.usage.track import Sized

SUMMARY_FIELDS = ["at", "pools", "findings", "peaks", "outliers", "idle_since", "spinning"]
# An exec would slow the nodes that start its peers. A longer wait is sampled, since it holds accelerators.
UNSAMPLED_AT_BARRIER = timedelta(minutes=1)


class Source(NamedTuple):
    """Where an instance is sampled."""

    pool: str
    namespace: str
    name: str
    container: str
    accelerators: int
    tool: str  # The command that reports on them.
    devices: list[str]  # Its own, on the local pool.


class Sampled(NamedTuple):
    job_id: str
    number: int
    recorder: Recorder
    sources: list[Source]  # By rank.


def running_ranks(has_job: Callable[[str], bool]) -> dict[int, dict[int, str]]:
    """Return them by the ID of their attempt, each with its pod's name, which a replacement changes."""
    attempts = Attempt.objects.unreleased().filter(phase__in=(Phase.STARTING, Phase.RUNNING))
    due = Q(attempt__phase=Phase.RUNNING) | Q(started_at__lt=timezone.now() - UNSAMPLED_AT_BARRIER)
    instances = Instance.objects.filter(due, attempt__in=attempts, state=InstanceState.RUNNING, alive=True)
    found: dict[int, dict[int, str]] = defaultdict(dict)
    for job_id, attempt_id, rank, name in instances.order_by().values_list(
        "attempt__job", "attempt", "rank", "name"
    ):
        if has_job(job_id):
            found[attempt_id][rank] = name
    return found


def load(attempt_ids: list[int]) -> dict[int, Sampled | None]:
    """Return None for one that cannot be read."""
    found: dict[int, Sampled | None] = dict.fromkeys(attempt_ids)
    summaries, counters = UsageSummary.objects.in_bulk(attempt_ids), idle.load(attempt_ids)
    for attempt in Attempt.objects.filter(pk__in=attempt_ids).only("job", "number", "resolved"):
        with logging_errors("Job %s cannot be read, so its usage is not sampled.", attempt.job_id):
            summary = summaries.get(attempt.pk) or UsageSummary(attempt_id=attempt.pk)
            found[attempt.pk] = _sampled(attempt, summary, counters[attempt.pk])
    return found


def _sampled(attempt: Attempt, summary: UsageSummary, counter: idle.IdleCounter) -> Sampled:
    plan = make_plan(ResolvedSpec.model_validate(attempt.resolved))
    sized = [Sized(each.rank, each.pool, each.role, each.size) for each in plan.instances]
    sources = []
    for each in plan.instances:
        count, pool = each.size.accelerators, plan.resolved.pools[each.pool]
        devices = plan.resolved.placement(each.pool).devices.get(each.rank, [])
        tool = pool.profile.usage_tool if count else ""
        sources.append(
            Source(each.pool, pool.namespace, each.name, labels.container(plan), count, tool, devices)
        )
    return Sampled(
        attempt.job_id,
        attempt.number,
        Recorder(attempt.job_id, attempt.number, sized, summary, counter),
        sources,
    )


@transaction.atomic
def save(recorders: list[Recorder]) -> None:
    idle.save(each.idle for each in recorders)
    summaries = [each.summary for each in recorders]
    undeleted = set(
        Attempt.objects.filter(pk__in=[each.pk for each in summaries]).values_list("pk", flat=True)
    )
    UsageSummary.objects.bulk_create(
        [each for each in summaries if each.pk in undeleted],
        update_conflicts=True,
        unique_fields=["attempt"],
        update_fields=SUMMARY_FIELDS,
    )
