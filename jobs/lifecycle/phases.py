"""Decides an admitted attempt's state and phase, and what is to be done in its pools. It writes nothing."""

from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from jobs.lifecycle.actions import Action, Verb
from jobs.lifecycle.decide import KILL_MARGIN_SECONDS, Decision, Observation, decide_state
from jobs.lifecycle.notifications.outbox import notify, notify_of_stop
from jobs.lifecycle.outcome import Outcome
from jobs.lifecycle.recovery import queue_next_attempt
from jobs.lifecycle.replacement import actions_for_replacements
from jobs.lifecycle.scalars import reading_is_due
from jobs.lifecycle.teardown import next_in_teardown, silent_nodes
from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.models import (
    FINAL_STATES,
    Category,
    EventType,
    InstanceState,
    Phase,
    Reason,
    State,
    Step,
    Why,
    because,
)
from jobs.models.work_queue import enqueue_admission
from jobs.nodes.requests import start_for_attempt
from pools.signals import broadcast_pools

# Pod events drive a job. This only bounds the harm of one that never arrives.
BACKSTOP_SECONDS = 3600


class Phases:
    def __init__(self, observed: Observation, work: UnitOfWork) -> None:
        self.observed, self.work, self.job = observed, work, observed.attempt.job
        self.attempt, self.plan, self.clock = observed.attempt, observed.plan, observed.clock
        self.outcome = Outcome(observed, work)
        self.retention_seconds = min(self.plan.retention_seconds(pool) for pool in self.plan.resolved.pools)

    def decide(self, done: set[Action]) -> list[Action]:
        """Take the attempt through as many phases as it can pass now, and return the last one's actions."""
        attempt = self.attempt
        if creations := [each for each in self._creations() if each not in done]:
            return creations  # Until that has been tried, nothing is known about the start.
        if attempt.phase == Phase.STARTING:
            self._note_start()
        self._decide_state()
        if not attempt.halted_at and attempt.state not in (State.STARTING, State.RUNNING):
            self._leave_running()

        methods = {
            Phase.STARTING: self._starting,
            Phase.RUNNING: self._running,
            Phase.RETAINED: self._retained,
            Phase.TERMINATING: self._terminating,
        }
        actions = methods[Phase(attempt.phase)]()
        if reading_is_due(self.observed):  # Last, so that no pod or accelerator waits for it.
            actions.append(Action(Verb.READ_SCALARS, self.plan.spec.tasks[0].pool))
        self._update_job(has_read=any(each.verb is Verb.READ_SCALARS for each in done))
        if attempt.phase == Phase.RELEASED:
            self._released()
        else:
            self.clock.wake_in(BACKSTOP_SECONDS)
        return actions

    def _creations(self) -> list[Action]:
        """Return those that are due. A job is created in all of its pools or in none."""
        observed, attempt = self.observed, self.attempt
        if attempt.phase != Phase.STARTING or observed.asked_to_end or attempt.unreachable or observed.lost:
            return []
        if any(each.ended for each in observed.instances):
            return []
        return [
            Action(Verb.CREATE, pool) for pool in observed.pools if not attempt.step_at(pool, Step.CREATED)
        ]

    def _note_start(self) -> None:
        attempt, instances, now = self.attempt, self.observed.instances, self.clock.now
        for pool, settings in self.plan.resolved.pools.items():
            before = attempt.step_at(pool, Step.DEQUEUED)
            if pool in self.observed.pools and self.observed.pools[pool].queued:
                attempt.undo_step(pool, Step.DEQUEUED)
            else:
                attempt.take_step(pool, Step.DEQUEUED, now)
            if settings.gang and (since := attempt.step_at(pool, Step.DEQUEUED)) != before:
                self.work.also(partial(attempt.allocations.filter(pool__name=pool).update, used_since=since))
        if all(each.started_at for each in instances):
            # A command may be over by the time that it is first seen.
            over = any(each.ended for each in instances)
            attempt.enter(Phase.RUNNING, min(now, instances[0].started_at or now) if over else now)
            self.job.started_at = self.job.started_at or attempt.started_at

    def _decide_state(self) -> None:
        job, attempt = self.job, self.attempt
        if attempt.state in FINAL_STATES:
            return
        decision = decide_state(self.observed)
        self._note_replacements(decision)
        attempt.state, attempt.why = decision.state, decision.why
        if decision.state in FINAL_STATES:
            attempt.finished_at = self.clock.now
        shows_progress = decision.why.code in (Why.RUNNING, Why.FINISHING) and self.observed.silent_since
        if decision.why.code is Why.HUNG and not job.hung_since:
            job.hung_since = self.clock.now
            self.work.also(lambda: notify(job, EventType.HUNG))
        elif job.hung_since and shows_progress:
            job.hung_since = None
            self.work.note(because(Why.NO_LONGER_HUNG))

    def _note_replacements(self, decision: Decision) -> None:
        observed = self.observed
        if decision.state == State.FAILED and observed.only_replaceable_failed and not observed.to_replace:
            self.work.note(because(Why.NOT_REPLACED, limit=self.plan.replacement_limit))
        elif self.attempt.why.code is Why.REPLACING and decision.why.code is Why.RUNNING:
            self.work.note(because(Why.COMPLETE_AGAIN))

    def _leave_running(self) -> None:
        """Enter the phase that ends the commands, and the containers too unless they are retained."""
        attempt, retention = self.attempt, self.plan.spec.retention
        always = retention is not None and retention.when == "always"
        wanted = attempt.state == State.FAILED or (attempt.state == State.SUCCEEDED and always)
        if wanted and attempt.started_at and self.retention_seconds and self._has_something_to_retain():
            attempt.enter(Phase.RETAINED, self.clock.now)
            self.work.note(because(Why.RETAINED, seconds=self.retention_seconds))
        else:
            attempt.enter(Phase.TERMINATING, self.clock.now)
        if attempt.state == State.STOPPING:
            self.clock.wake_in(self.plan.spec.stop_grace_seconds + KILL_MARGIN_SECONDS)

    def _starting(self) -> list[Action]:
        """Tell the instances that have yet to fetch their code which commit the first one took."""
        waiting = {each.pool for each in self.observed.instances if each.state == InstanceState.PENDING}
        return [
            each
            for each in self._in_each_pool(Verb.SHARE_COMMIT)
            if each.pool in waiting & self.job.commits.keys()
        ]

    def _running(self) -> list[Action]:
        """Let the commands begin, now that all instances are up."""
        if self.plan.tests_nodes and not self._nodes_are_tested():
            return []
        if self.plan.spec.silence and not self.observed.silent_since:
            self.clock.wake_in(1)  # The next observation measures it.
        awaited = self.plan.instances if self.plan.needs_addresses else [self.plan.leader]
        known = all(self.observed.instances[each.rank].address for each in awaited)
        opening = self._in_each_pool(Verb.OPEN_BARRIER) if self.plan.has_barrier and known else []
        replacing = actions_for_replacements(self.observed)
        return opening + replacing + (self._starting() if self.observed.awaited_replacements else [])

    def _nodes_are_tested(self) -> bool:
        """Start the test in each pool, and note how those went that have ended."""
        attempt, now, pools = self.attempt, self.clock.now, self.plan.resolved.pools
        for name in pools:
            instances = self.observed.instances_in(name)
            if not attempt.step_at(name, Step.TEST_STARTED) and all(each.address for each in instances):
                attempt.take_step(name, Step.TEST_STARTED, now)
                self.work.also(partial(start_for_attempt, attempt, name, {each.node for each in instances}))
        for test in self.observed.node_tests:
            if test.finished_at and not attempt.step_at(test.pool.name, Step.TESTED):
                attempt.take_step(test.pool.name, Step.TESTED, now)
                self.work.note(test.outcome)
        return all(attempt.step_at(name, Step.TESTED) for name in pools)

    def _retained(self) -> list[Action]:
        """End the commands and keep the containers, unless another attempt follows."""
        if self._has_something_to_retain() and not self.clock.passed(self._retained_until(), 0):
            self.outcome.finalize()
            if not self.attempt.retry:
                return self._in_each_pool(Verb.STOP_COMMANDS)
        self.attempt.enter(Phase.TERMINATING, self.clock.now)
        return self._terminating()

    def _terminating(self) -> list[Action]:
        """Tear the attempt down in each pool, and release it once nothing remains."""
        attempt = self.attempt
        verbs = {pool: next_in_teardown(self.observed, pool) for pool in self.observed.pools}
        deleted = [pool for pool in self.plan.resolved.pools if attempt.step_at(pool, Step.DELETED)]
        nothing_remains = len(deleted) == len(self.plan.resolved.pools)
        self.outcome.finalize()
        self._release_allocations(deleted)
        if nothing_remains and attempt.retry is not None and not reading_is_due(self.observed):
            attempt.enter(Phase.RELEASED, self.clock.now)
            self.work.note(because(Why.RELEASED))
        return [Action(verb, pool) for pool, verb in verbs.items() if verb]

    def _released(self) -> None:
        self.attempt.secrets = None
        if not self.job.finished:
            queue_next_attempt(self.job, self.attempt, self.plan.spec, self.clock.now, self.work)
            self.clock.wake_at = self.job.not_before

    def _release_allocations(self, deleted: list[str]) -> None:
        """Give back what the attempt held in those pools, and in a pool or on a node that is out of reach."""
        attempt = self.attempt
        pools = deleted + [pool for pool in self.plan.resolved.pools if attempt.step_at(pool, Step.STUCK)]
        if attempt.retry is not None:
            pools += attempt.unreachable
        held = attempt.allocations.filter(pool__name__in=pools, released_at=None)
        if pools and held.exists():
            self.work.also(lambda: held.update(released_at=self.clock.now))
            self.work.also(enqueue_admission)
            self.work.also(lambda: broadcast_pools(self.job.pools.all()))

    def _update_job(self, has_read: bool) -> None:
        """Give the job its attempt's state, but do not end it while another attempt may follow."""
        job, attempt = self.job, self.attempt
        job.retained_until = self._retained_until()
        if attempt.state != State.RUNNING:
            job.hung_since = None
        if attempt.state not in FINAL_STATES or (job.finished and job.state == attempt.state):
            job.state, job.why = attempt.state, attempt.best_reason
        elif job.finished:
            return
        elif reading_is_due(self.observed):  # Whoever waits for the job's end will want its last values.
            if has_read:
                job.why = because(Why.READING_EVENTS, cause=attempt.why)
        elif self.outcome.another_may_follow:
            job.state, job.why = State.STOPPING, self._why_next_attempt_waits()
        elif self.outcome.awaits_diagnosis and not job.stop_requested_at:
            job.state, job.why = State.STOPPING, because(Why.FAILING, cause=attempt.why)
        elif attempt.state == State.STOPPED or (job.stop_requested_at and job.state == State.STOPPING):
            job.finish(State.STOPPED, job.why_stopped, timezone.now())
            if attempt.state == State.STOPPED:
                attempt.why = job.why
            self.work.also(partial(notify_of_stop, job))
        else:
            job.finish(attempt.state, attempt.best_reason, timezone.now())

    def _why_next_attempt_waits(self) -> Reason:
        if nodes := silent_nodes(self.observed):
            return because(Why.NODE_SILENT, cause=self.attempt.best_reason, node=nodes[0])
        if self.attempt.why.category is Category.REQUEUE:
            return self.attempt.why
        return because(Why.TEARING_DOWN, cause=self.attempt.best_reason)

    def _retained_until(self) -> datetime | None:
        since, retained = self.attempt.halted_at, self.attempt.phase == Phase.RETAINED
        return since + timedelta(seconds=self.retention_seconds) if since and retained else None

    def _has_something_to_retain(self) -> bool:
        asked_to_end = self.job.stop_requested_at or self.job.release_requested_at
        return not asked_to_end and any(each.alive for each in self.observed.instances)

    def _in_each_pool(self, verb: Verb) -> list[Action]:
        return [Action(verb, pool) for pool in self.observed.reachable]
