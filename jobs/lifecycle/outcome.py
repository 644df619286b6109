"""What follows from an attempt's result once its logs are in: the cause, a retry, and notices."""

from functools import cached_property, partial

from core.resilience import logging_errors
from jobs.lifecycle import recovery
from jobs.lifecycle.decide import Observation, first_failure
from jobs.lifecycle.nodes.faults import record_fault, suspect_network
from jobs.lifecycle.notifications.outbox import notify
from jobs.lifecycle.scalars import reading_is_due
from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.logs.diagnosis import Diagnosis, diagnose, last_loss_if_nan
from jobs.models import (
    FINAL_STATES,
    Category,
    EventType,
    InstanceState,
    NodeFault,
    Phase,
    Reason,
    State,
    Step,
    Why,
    because,
)

# A retained container's log has no end to wait for.
RETAINED_LOG_SECONDS = 3
DIAGNOSIS_WAIT_SECONDS = 15


class Outcome:
    def __init__(self, observed: Observation, work: UnitOfWork) -> None:
        self.observed, self.work, self.job = observed, work, observed.attempt.job
        self.attempt, self.plan, self.clock = observed.attempt, observed.plan, observed.clock

    @cached_property
    def failures(self) -> int:
        """With this one. Failed node tests are counted apart from the others."""
        failed = self.job.attempts.filter(state=State.FAILED).exclude(pk=self.attempt.pk)
        alike = failed.filter if self.attempt.why.code is Why.NODE_TEST_FAILED else failed.exclude
        return alike(reason_code=Why.NODE_TEST_FAILED).count() + 1

    @property
    def another_may_follow(self) -> bool:
        if self.job.stop_requested_at:
            return False
        if self.attempt.retry is not None:
            return self.attempt.retry
        return recovery.may_retry(self.plan.spec, self.attempt.why, self.failures)

    @property
    def awaits_diagnosis(self) -> bool:
        # The first exit to be reported is often a secondary error, so the result waits a little for the logs.
        attempt = self.attempt
        undiagnosed = attempt.why.category is Category.PROGRAM and attempt.retry is None
        if not undiagnosed or attempt.entered(Phase.RETAINED):
            return False
        return not self.clock.passed(attempt.finished_at, DIAGNOSIS_WAIT_SECONDS)

    def finalize(self) -> None:
        """Find the cause and decide on another attempt, once the logs are in."""
        attempt = self.attempt
        if attempt.retry is not None or attempt.state not in FINAL_STATES or not self._logs_are_in():
            return
        if reading_is_due(self.observed):  # A notice must not come before the job has ended.
            return
        faults = self._faults_seen() if attempt.why.category is Category.NODE else []
        infrastructure = False
        if attempt.why.category is Category.PROGRAM:
            # A log that defeats the diagnosis must not hold the job.
            with logging_errors("The log of job %s cannot be diagnosed", self.job.pk):
                diagnosis = diagnose(attempt, self.observed.instances)
                infrastructure = diagnosis.cause.infrastructure
                self._blame(diagnosis)
                if (blamed := diagnosis.instance) and diagnosis.cause.of_node:
                    faults = [(blamed.pool, blamed.node, NodeFault.Source.JOB, attempt.best_reason)]
                elif diagnosis.cause.code == Why.NETWORK:
                    self.work.also(partial(suspect_network, self.observed.instances))
        elif attempt.state == State.SUCCEEDED:
            self._remark_on_nan()
        attempt.retry = self.another_may_follow and recovery.should_retry(
            self.plan.spec, attempt.why, self.failures, infrastructure
        )
        for pool, node, source, why in (each for each in faults if each[1]):
            self.work.also(partial(record_fault, pool, node, source, why, self.job))
            if attempt.retry:
                recovery.avoid(self.job, pool, node)
        if attempt.retry and attempt.why.category is Category.REQUEUE:
            self.work.also(
                partial(notify, self.job, EventType.PREEMPTED, because(Why.QUEUED_AGAIN, attempt.why))
            )
        if not attempt.retry and State.STOPPED not in (attempt.state, self.job.state):
            event = EventType.FAILED if attempt.state == State.FAILED else EventType.FINISHED
            self.work.also(lambda: notify(self.job, event))

    def _faults_seen(self) -> list[tuple[str, str, NodeFault.Source, Reason]]:
        """Return the pool and the node of each fault that the cluster or the job's node test has reported."""
        if self.attempt.why.code is Why.NODE_TEST_FAILED:
            return [
                (
                    test.pool.name,
                    node,
                    NodeFault.Source.JOB,
                    because(Why.NODE_TEST_FAILED, node=node, message=detail),
                )
                for test in self.observed.node_tests
                for node, detail in test.bad_nodes.items()
            ]
        first = first_failure(self.observed.instances)
        return [(first.pool, first.node, NodeFault.Source.CLUSTER, first.why)] if first else []

    def _blame(self, diagnosis: Diagnosis) -> None:
        """Take the reason from the instance that the logs blame, which may not be the first reported."""
        instance, code = diagnosis.instance, diagnosis.cause.code
        failed = instance is None or instance.state == InstanceState.FAILED
        if instance and failed:
            self.attempt.why = instance.why
        if diagnosis.cause.why:
            self.attempt.diagnosed = because(
                Why.DIAGNOSED,
                self.attempt.why if failed else Reason(),
                code=code,
                rank=instance.rank if instance else None,
                detail=diagnosis.detail,
                process=diagnosis.process,
                unit=diagnosis.unit,
            ).args

    def _remark_on_nan(self) -> None:
        with logging_errors("The last loss of job %s cannot be read", self.job.pk):
            if loss := last_loss_if_nan(self.attempt):
                remark = because(
                    Why.DIAGNOSED, self.attempt.why, code=Why.ENDED_ON_NAN, rank=None, detail=loss
                )
                self.attempt.diagnosed = remark.args

    def _logs_are_in(self) -> bool:
        attempt, instances = self.attempt, self.observed.instances
        if attempt.phase == Phase.TERMINATING:
            return all(
                attempt.step_at(pool, Step.DELETE_REQUESTED) or attempt.step_at(pool, Step.DELETED)
                for pool in self.plan.resolved.pools
                if pool not in attempt.unreachable
            )
        if all(each.ended for each in instances):
            last = max(min(each.finished_at or self.clock.now, self.clock.now) for each in instances)
            return self.clock.passed(last, RETAINED_LOG_SECONDS)
        return self.clock.passed(attempt.halted_at, self.plan.spec.stop_grace_seconds)
