"""Whether another attempt follows one that went wrong, and how it differs."""

from datetime import datetime, timedelta

from jobs.launch import resolve
from jobs.lifecycle.ledger import Ledger
from jobs.models import Attempt, Job
from jobs.preflight.report import require
from jobs.preflight.targets import check_names
from jobs.reasons import Fault, Reason, because
from jobs.spec import JobSpec
from jobs.states import State

LONGEST_BACKOFF_SECONDS = 3600


def may_retry(spec: JobSpec, why: Reason, failures: int) -> bool:
    """Before the logs are in. `failures` includes this one."""
    if why.code == "withdrawn":
        return True
    if why.code == "hung":  # Asking for a restart allows one, whatever the limit.
        return failures <= max(spec.retries.limit, 1)
    return why.fault not in (Fault.NONE, Fault.SETUP) and failures <= spec.retries.limit


def should_retry(spec: JobSpec, why: Reason, failures: int, infrastructure: bool) -> bool:
    """`infrastructure` is whether the log blames the machine or the network."""
    users_bug = why.fault is Fault.PROGRAM and not infrastructure
    return may_retry(spec, why, failures) and (not users_bug or spec.retries.on_user_error)


def backoff_seconds(spec: JobSpec, attempt_number: int) -> int:
    return min(spec.retries.backoff_seconds * 2 ** min(attempt_number - 1, 12), LONGEST_BACKOFF_SECONDS)


def avoid(job: Job, pool: str, node: str) -> None:
    """Admission keeps later attempts off the node, unless the job cannot fit without it."""
    if node:
        job.avoid_nodes = job.avoid_nodes | {pool: sorted({*job.avoid_nodes.get(pool, []), node})}


def queue_next_attempt(job: Job, failed: Attempt, spec: JobSpec, now: datetime, ledger: Ledger) -> None:
    """With the same code and the pools' present settings. Raises `Invalid` if those rule the job out."""
    number = failed.number + 1
    launch = resolve(spec, job.workspace, job.pk, number)
    require(check_names(launch))
    launch.commits = job.commits
    pause = backoff_seconds(spec, failed.number)
    job.attempt_number, job.state, job.not_before = number, State.QUEUED, now + timedelta(seconds=pause)
    job.why = because("retrying", attempt=number, seconds=pause, cause=failed.best_reason)
    ledger.also(lambda: Attempt.objects.create(job=job, number=number, launch=launch.model_dump(mode="json")))
