"""Since when an attempt has shown no progress, counting only time in which logs were collected."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from django.conf import settings

from jobs import logs
from jobs.lifecycle.decide import Observation
from jobs.lifecycle.drivers.base import Driver
from jobs.lifecycle.progress import last_progress
from jobs.logs.redraws import last_news
from jobs.logs.store import attempt_dir
from jobs.models import Attempt, Heartbeat, Job, Why
from jobs.models.health import LOGS_BEHIND, LOGS_STALLED, WATCHER_STARTED
from jobs.planning import KINDS, JobSpec

QUIET_SHARE = 1 / 4  # Of the default limit. A job is not looked into before it has been quiet for so long.


def silence_limit(spec: JobSpec) -> int:
    return spec.silence.seconds if spec.silence else settings.HANG_SECONDS


def silent_since(observed: Observation, drivers: Iterable[Driver]) -> datetime | None:
    """Return when the attempt last printed or wrote something, or None if that does not matter yet."""
    attempt, limit, now = observed.attempt, silence_limit(observed.plan.spec), observed.clock.now
    if not attempt.started_at:
        return None
    if KINDS[observed.plan.spec.kind].is_app and not observed.plan.spec.silence:
        return None  # It waits for its user.
    began = max([attempt.started_at, *filter(None, (each.finished_at for each in observed.node_tests))])
    printed = last_printed(attempt, began, now - timedelta(seconds=limit))
    since = min(printed, now)  # A node's clock may run ahead of ours.
    if attempt.job.hung_since is None:
        # The watcher enqueues the job when that time is over.
        if not observed.plan.spec.silence and now - since < timedelta(seconds=limit * QUIET_SHARE):
            return None
        since = listening_since(attempt.job, since)
    return last_progress(observed, drivers, since, limit)


def last_printed(attempt: Attempt, started_at: datetime, earliest: datetime) -> datetime:
    """Return when a rank last printed something new. Before `earliest`, a redraw is not told from that."""
    directory, latest = attempt_dir(attempt.job_id, attempt.number), started_at
    for rank, printed in sorted(logs.last_output(attempt).items(), key=lambda item: item[1], reverse=True):
        if printed <= latest:
            break
        news = last_news(directory, rank, int(earliest.timestamp() * 1e9)) if printed > earliest else None
        latest = max(latest, printed if news is None else datetime.fromtimestamp(news / 1e9, UTC))
    return latest


def listening_since(job: Job, earliest: datetime) -> datetime:
    """Return since when the job's output could be stored without a break, but no time before `earliest`."""
    outages = Heartbeat.objects.filter(name__in=(WATCHER_STARTED, LOGS_STALLED, LOGS_BEHIND))
    returns = job.events.filter(reason_code=Why.POOL_BACK).values_list("at", flat=True)
    return max([earliest, *filter(None, outages.values_list("lease_until", flat=True)), *returns])
