"""Whether another attempt follows one that went wrong, and how it differs."""

from datetime import datetime, timedelta

from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.models import Attempt, Category, Job, Reason, State, Why, because
from jobs.models.why import INFRASTRUCTURE, RETRYABLE
from jobs.planning import JobSpec
from pools.models import Pool

LONGEST_BACKOFF_SECONDS = 3600
MOST_FAILED_NODE_TESTS = 3
ELASTIC_RESTARTS = 3
FIRST_QUOTA_PAUSE_SECONDS, LONGEST_QUOTA_PAUSE_SECONDS = 5, 300


def may_retry(spec: JobSpec, why: Reason, failures: int) -> bool:
    """Return whether a retry is possible, before the logs are in. `failures` includes this one."""
    if why.code in (Why.WITHDRAWN, Why.QUOTA_FULL) or why.category is Category.REQUEUE:
        return True
    if why.code == Why.NODE_TEST_FAILED:  # The command has not run, so this spends no retry.
        return failures <= MOST_FAILED_NODE_TESTS
    if why.code == Why.HUNG:  # Asking for a restart allows one, whatever the limit.
        return failures <= max(spec.retries.limit, 1)
    if spec.min_instances and why.category in INFRASTRUCTURE:  # To outlast a loss is what it is elastic for.
        return failures <= max(spec.retries.limit, ELASTIC_RESTARTS)
    return why.category in RETRYABLE and failures <= spec.retries.limit


def should_retry(spec: JobSpec, why: Reason, failures: int, infrastructure: bool) -> bool:
    """Return whether to retry. `infrastructure` says that the log blames the machine or the network."""
    users_bug = why.category is Category.PROGRAM and not infrastructure
    return may_retry(spec, why, failures) and (not users_bug or spec.retries.on_user_error)


def backoff_seconds(spec: JobSpec, attempt_number: int) -> int:
    return min(spec.retries.backoff_seconds * 2 ** min(attempt_number - 1, 12), LONGEST_BACKOFF_SECONDS)


def avoid(job: Job, pool: str, node: str) -> None:
    """Keep later attempts off the node, unless the job cannot fit without it."""
    if node:
        job.avoid_nodes = job.avoid_nodes | {pool: sorted({*job.avoid_nodes.get(pool, []), node})}


def queue_next_attempt(job: Job, failed: Attempt, spec: JobSpec, now: datetime, work: UnitOfWork) -> None:
    # Admission will give it the same code, and the pools' settings at that time.
    number, earlier = failed.number + 1, job.attempts.exclude(pk=failed.pk)
    turned_away = earlier.filter(reason_code=Why.QUOTA_FULL).count()
    if failed.reason_code == Why.QUOTA_FULL:
        pause = min(FIRST_QUOTA_PAUSE_SECONDS * 2 ** min(turned_away, 12), LONGEST_QUOTA_PAUSE_SECONDS)
        job.why = failed.why
    elif failed.why.category is Category.REQUEUE:
        pause, job.why = 0, because(Why.QUEUED_AGAIN, cause=failed.why)
    else:
        requeued = earlier.filter(state=State.STOPPED).exclude(requeue_requested_at=None).count()
        pause = backoff_seconds(spec, failed.number - turned_away - requeued)
        job.why = because(Why.RETRYING, attempt=number, seconds=pause, cause=failed.best_reason)
    job.attempt_number, job.state, job.not_before = number, State.QUEUED, now + timedelta(seconds=pause)
    work.also(lambda: Attempt.objects.create(job=job, number=number))
    if job.has_choice:
        job.ruled_out = []
        work.also(lambda: job.pools.set(Pool.objects.filter(name__in=job.named_pools)))
