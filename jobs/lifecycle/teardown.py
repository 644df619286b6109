"""Decides an ended attempt's next step in each pool: stop its containers, store their logs, delete them."""

from datetime import datetime

from jobs.lifecycle.actions import Verb
from jobs.lifecycle.decide import KILL_MARGIN_SECONDS, Observation
from jobs.lifecycle.silence import listening_since
from jobs.models import Instance, Step, Why, health
from jobs.planning.render.storage import writes_to_storage

LOG_WAIT_SECONDS = 300
FORCE_DELETE_SECONDS = 30


def next_in_teardown(observed: Observation, pool: str) -> Verb | None:
    """Record the steps that are complete in a pool, and return what is to be done there now."""
    attempt, clock = observed.attempt, observed.clock
    if pool in observed.lost:
        attempt.take_step(pool, Step.DELETED, clock.now)
        return None

    if not attempt.step_at(pool, Step.STOPPED):
        grace, asked_at = observed.plan.spec.stop_grace_seconds, attempt.step_at(pool, Step.STOP_REQUESTED)
        alive = any(each.alive for each in observed.instances_in(pool))
        if alive and not clock.passed(asked_at, grace + KILL_MARGIN_SECONDS):
            return Verb.KILL_CONTAINERS if clock.passed(asked_at, grace) else Verb.STOP_CONTAINERS
        if observed.may_run_unreported(pool):  # Deleting it would leave its program no time to save.
            return Verb.STOP_CONTAINERS
        attempt.take_step(pool, Step.STOPPED, clock.now)

    if not attempt.step_at(pool, Step.DELETE_REQUESTED):
        unread = any(has_readable_log(each) and not each.logs_drained for each in observed.instances_in(pool))
        if unread and not clock.passed(_logs_readable_since(observed, pool), LOG_WAIT_SECONDS):
            return None
        return Verb.DELETE

    remaining = observed.pools[pool].instances.values()
    if not remaining:
        attempt.take_step(pool, Step.DELETED, clock.now)
        return None
    if not clock.passed(attempt.step_at(pool, Step.DELETE_REQUESTED), FORCE_DELETE_SECONDS):
        return None
    if any(seen.may_run for seen in remaining) and _retry_would_share_storage(observed):
        attempt.take_step(pool, Step.STUCK, clock.now)
        return Verb.DELETE  # Again, in case the cluster failed the first request.
    return Verb.FORCE_DELETE  # A lost node never confirms a deletion.


def silent_nodes(observed: Observation) -> list[str]:
    """Return the nodes that have not confirmed the end of a deleted pod in the time allowed."""
    stuck = (status for name, status in observed.pools.items() if observed.attempt.step_at(name, Step.STUCK))
    return sorted({seen.node for status in stuck for seen in status.instances.values() if seen.may_run})


def has_readable_log(instance: Instance) -> bool:
    # A container that outlives its grace time is on a node that does not answer.
    ran = bool(instance.started_at) or instance.why.code is Why.FETCH_FAILED
    return ran and not instance.alive and instance.why.code is not Why.NODE_LOST


def _logs_readable_since(observed: Observation, pool: str) -> datetime:
    """Return when the wait for a log began. Only time in which it could have been stored counts."""
    attempt, now = observed.attempt, observed.clock.now
    if pool in observed.returned or health.WATCHER in health.stopped_parts():
        return now
    return listening_since(attempt.job, attempt.step_at(pool, Step.STOPPED) or now)


def _retry_would_share_storage(observed: Observation) -> bool:
    # A node that is cut off from the API server may still reach the storage.
    may_retry = observed.attempt.retry is not False and not observed.stop_requested
    resolved = observed.plan.resolved
    return may_retry and any(
        writes_to_storage(resolved.pools[each.pool], each) for each in resolved.spec.tasks
    )
