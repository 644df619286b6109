"""From an attempt's result to its release: the commands end, the logs come in, the containers go."""

from datetime import timedelta
from functools import cached_property

from jobs.diagnosis import Diagnosis, diagnose
from jobs.diagnosis.causes import sentence_of
from jobs.lifecycle import recovery
from jobs.lifecycle.agenda import kick_admitter
from jobs.lifecycle.decide import Facts, first_failure
from jobs.lifecycle.ledger import Ledger
from jobs.lifecycle.signals import send_job_event
from jobs.models import Job
from jobs.reasons import Fault, Reason, because
from jobs.states import FINAL_STATES, InstanceState, State, Step
from pools.models import Allocation
from pools.signals import hint_pools

# A retained container's log has no end to wait for.
RETAINED_LOG_SECONDS = 3
BLAME_WAIT_SECONDS = 15


class Ending:
    def __init__(self, job: Job, facts: Facts, ledger: Ledger) -> None:
        self.job, self.facts, self.ledger = job, facts, ledger
        self.attempt, self.plan, self.clock = facts.attempt, facts.plan, facts.clock

    @cached_property
    def failures(self) -> int:
        return self.job.attempts.filter(state=State.FAILED).exclude(pk=self.attempt.pk).count() + 1

    @property
    def another_may_follow(self) -> bool:
        if self.job.stop_requested_at:
            return False
        if self.attempt.concluded_at:
            return self.attempt.retry
        return recovery.may_retry(self.plan.spec, self.attempt.why, self.failures)

    @property
    def blame_is_open(self) -> bool:
        """The first exit to be reported is often an echo, so the result waits a little for the logs."""
        attempt = self.attempt
        if attempt.why.fault is not Fault.PROGRAM or attempt.concluded_at or attempt.retained_until:
            return False
        return not self.clock.passed(attempt.finished_at, BLAME_WAIT_SECONDS)

    def halt(self) -> None:
        """End the commands, and the containers too unless they are retained."""
        attempt = self.attempt
        if not attempt.halted_at:
            attempt.halted_at = self.clock.now
            if seconds := self._retention_seconds():
                attempt.retained_until = self.clock.now + timedelta(seconds=seconds)
                self.ledger.note(because("retained", seconds=seconds))
        if not (attempt.closed_at or self._retains()):
            attempt.closed_at = self.clock.now

    def conclude(self) -> None:
        """Once the logs are in: find the cause, and decide on another attempt."""
        attempt = self.attempt
        if attempt.concluded_at or attempt.state not in FINAL_STATES or not self._logs_are_in():
            return
        culprit, infrastructure = first_failure(self.facts.instances), False
        if attempt.why.fault is Fault.PROGRAM:
            diagnosis = diagnose(attempt, self.facts.instances)
            culprit, infrastructure = diagnosis.instance or culprit, diagnosis.infrastructure
            self._blame(diagnosis)
        attempt.retry = self.another_may_follow and recovery.should_retry(
            self.plan.spec, attempt.why, self.failures, infrastructure
        )
        attempt.concluded_at = self.clock.now
        if attempt.retry:
            if culprit and (infrastructure or attempt.why.fault is Fault.NODE):
                recovery.avoid(self.job, culprit.pool, culprit.node)
            if not attempt.closed_at:  # Retention is for the last attempt.
                attempt.closed_at = self.clock.now
                self.clock.wake_in(0.01)
        elif State.STOPPED not in (attempt.state, self.job.state):
            event = "failed" if attempt.state == State.FAILED else "finished"
            self.ledger.also(lambda: send_job_event(self.job, event))

    def release(self) -> None:
        """Give back each pool's cards as it is cleared, and those of a pool that is out of reach."""
        attempt, pools = self.attempt, list(self.plan.launch.pools)
        cleared = [name for name in pools if attempt.step_at(name, Step.CLEARED)]
        given_up = list(attempt.unreachable) if attempt.concluded_at and attempt.closed_at else []
        held = Allocation.objects.filter(
            job_id=self.job.pk, attempt=attempt.number, pool__name__in=cleared + given_up, released_at=None
        )
        if (cleared or given_up) and held.exists():
            self.ledger.also(lambda: held.update(released_at=self.clock.now))
            self.ledger.also(kick_admitter)
            self.ledger.also(lambda: hint_pools(self.job.pools.all()))
        if cleared == pools and attempt.concluded_at:
            attempt.released_at = self.clock.now
            self.ledger.note(because("released"))

    def _blame(self, diagnosis: Diagnosis) -> None:
        """The first failure to be reported may be only an echo of the one that the logs show."""
        instance = diagnosis.instance
        if instance is None:
            return
        failed = instance.state == InstanceState.FAILED
        if failed:
            self.attempt.why = instance.why
        found = {"code": diagnosis.cause, "rank": instance.rank, "detail": diagnosis.detail}
        if sentence_of(diagnosis.cause, instance.rank, diagnosis.detail):
            self.attempt.diagnosed = because("diagnosed", instance.why if failed else Reason(), **found).args

    def _retention_seconds(self) -> int:
        retention, state = self.plan.spec.retention, self.attempt.state
        wanted = state == State.FAILED or (
            state == State.SUCCEEDED and retention and retention.when == "always"
        )
        if not (wanted and self.attempt.started_at and self._has_something_to_retain()):
            return 0
        return min(self.plan.retention_seconds(pool) for pool in self.plan.launch.pools)

    def _has_something_to_retain(self) -> bool:
        asked_to_end = self.job.stop_requested_at or self.job.release_requested_at
        return not asked_to_end and any(each.alive for each in self.facts.instances)

    def _retains(self) -> bool:
        until = self.attempt.retained_until
        return bool(until) and self._has_something_to_retain() and not self.clock.passed(until, 0)

    def _logs_are_in(self) -> bool:
        attempt, instances = self.attempt, self.facts.instances
        if attempt.closed_at:
            return all(
                attempt.step_at(pool, Step.DELETED) or attempt.step_at(pool, Step.CLEARED)
                for pool in self.plan.launch.pools
                if pool not in attempt.unreachable
            )
        if all(each.ended for each in instances):
            last = max(min(each.finished_at or self.clock.now, self.clock.now) for each in instances)
            return self.clock.passed(last, RETAINED_LOG_SECONDS)
        return self.clock.passed(attempt.halted_at, self.plan.spec.stop_grace_seconds)
