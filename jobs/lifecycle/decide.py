"""The state of a started attempt, from its instances, the success rule and the clock. It is pure."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from jobs.lifecycle.drivers.status import PoolStatus
from jobs.models import (
    Attempt,
    Category,
    Instance,
    InstanceState,
    NodeTest,
    Reason,
    State,
    Step,
    Why,
    because,
)
from jobs.planning import Plan

TROUBLE_GRACE_SECONDS = 120
PARTIAL_ADMISSION_SECONDS = 60
KILL_MARGIN_SECONDS = 30  # After the grace time, for a node to kill a container and report it.
START_REPORT_SECONDS = 10  # For a node to report that a container began just before it was to be stopped.
HUNG_RECHECK_SECONDS = 5
NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass
class Clock:
    """Tells whether a deadline has passed, and remembers the nearest one that has not."""

    now: datetime
    wake_at: datetime | None = None

    def passed(self, since: datetime | None, seconds: float | None) -> bool:
        if since is None or seconds is None:
            return False
        deadline = since + timedelta(seconds=seconds)
        if deadline > self.now:
            self.wake_at = min(self.wake_at or deadline, deadline)
        return deadline <= self.now

    def wake_in(self, seconds: float) -> None:
        self.passed(self.now, seconds)


@dataclass
class Observation:
    plan: Plan
    attempt: Attempt
    instances: list[Instance]  # In rank order, like the plan's.
    clock: Clock
    pools: dict[str, PoolStatus] = field(default_factory=dict)  # Of the pools that answered.
    stop_requested: bool = False
    pool_grace_seconds: int = 300
    returned: list[str] = field(default_factory=list)  # The pools that answer now, and did not the last time.
    lost: set[str] = field(default_factory=set)  # The pools that were deleted, or moved out of its namespace.
    outages: dict[str, Reason] = field(default_factory=dict)  # Why a pool did not answer, where it is known.
    silent_since: datetime | None = None  # None while nobody can tell.
    hang: Reason | None = None
    node_tests: list[NodeTest] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)  # The cluster's latest, by instance name.

    def instances_in(self, pool: str) -> list[Instance]:
        return [each for each in self.instances if each.pool == pool]

    def may_run_unreported(self, pool: str) -> bool:
        """Return whether a command that is being stopped may have begun, and its node has yet to say so."""
        is_at_barrier = self.plan.has_barrier and not self.attempt.started_at
        if is_at_barrier or self.attempt.step_at(pool, Step.STOPPED):
            return False
        starting = any(seen.may_have_started for seen in self.pools[pool].instances.values())
        asked_at = self.attempt.step_at(pool, Step.STOP_REQUESTED)
        return starting and not self.clock.passed(asked_at, START_REPORT_SECONDS)

    @property
    def asked_to_end(self) -> bool:
        return self.stop_requested or bool(self.attempt.requeue_requested_at)

    @property
    def awaits_node_tests(self) -> bool:
        finished = sum(bool(each.finished_at) for each in self.node_tests)
        return self.plan.tests_nodes and finished < len(self.plan.resolved.pools)

    @property
    def failed(self) -> list[Instance]:
        return [each for each in self.instances if each.state == InstanceState.FAILED]

    @property
    def only_replaceable_failed(self) -> bool:
        """Whether the attempt ran, and each failure is of a role that the others can do without."""
        planned, failed = self.plan.instances, self.failed
        replaceable = all(planned[each.rank].replaceable and each.pool not in self.lost for each in failed)
        return bool(failed and replaceable and self.attempt.started_at and self.plan.replacement_limit)

    @property
    def to_replace(self) -> list[Instance]:
        """The failed instances, if all of them can be replaced. They then do not fail the attempt."""
        left = self.plan.replacement_limit - self.plan.resolved.replacements_made
        return self.failed if self.only_replaceable_failed and len(self.failed) <= left else []

    @property
    def awaited_replacements(self) -> list[Instance]:
        replacements = (self.instances[rank] for rank in sorted(self.plan.resolved.replaced))
        return [each for each in replacements if each.state == InstanceState.PENDING]

    @property
    def reachable(self) -> list[str]:
        """The pools in which the attempt can be acted on."""
        return [name for name in self.pools if name not in self.lost]


@dataclass(frozen=True)
class Decision:
    state: State
    why: Reason


def decide_state(observed: Observation) -> Decision:
    attempt, time_limit = observed.attempt, observed.plan.time_limit_seconds
    if attempt.state == State.STOPPING:
        return _stopping(observed)
    if result := _result(observed):
        return result
    if observed.asked_to_end:
        return _stopping(observed)
    if full := next((status.quota_full for status in observed.pools.values() if status.quota_full), None):
        return Decision(State.STOPPED, full)
    if failure := _pool_failure(observed):
        return Decision(State.FAILED, failure)
    if observed.clock.passed(attempt.started_at, time_limit):
        return Decision(State.FAILED, because(Why.TIME_LIMIT, seconds=time_limit))
    if observed.to_replace or observed.awaited_replacements:
        return _replacing(observed)
    if any(each.state == InstanceState.PENDING for each in observed.instances):
        return _starting(observed)
    return _running(observed)


def first_failure(instances: list[Instance]) -> Instance | None:
    """Return the instance that failed first.

    A disruption or a memory kill comes before any exit, since it makes its peers fail too and may be reported
    after them.
    """

    def order(each: Instance) -> tuple[bool, datetime, int]:
        return each.reason_code in (Why.EXIT, Why.SIGNAL), each.finished_at or NEVER, each.rank

    return min((each for each in instances if each.state == InstanceState.FAILED), key=order, default=None)


def _result(observed: Observation) -> Decision | None:
    failed = [] if observed.to_replace else observed.failed
    failures = [each.finished_at or NEVER for each in failed]
    succeeded_at = _succeeded_at(observed)
    if succeeded_at and succeeded_at <= min(failures, default=NEVER):
        return Decision(State.SUCCEEDED, because(Why.SUCCEEDED))
    failure = first_failure(failed)
    return Decision(State.FAILED, failure.why) if failure else None


def _succeeded_at(observed: Observation) -> datetime | None:
    policy = observed.plan.spec.success_policy
    deciding = [each for each in observed.plan.instances if not each.auxiliary]
    if policy == "leader" or not deciding:
        deciding = [observed.plan.leader]
    instances = (observed.instances[each.rank] for each in deciding)
    times = [each.finished_at or NEVER for each in instances if each.state == InstanceState.SUCCEEDED]
    if policy == "any":
        return min(times, default=None)
    return max(times) if len(times) == len(deciding) else None


def _stopping(observed: Observation) -> Decision:
    grace, cause = observed.plan.spec.stop_grace_seconds, observed.attempt.why_requeued
    all_down = all(each.ended and not each.alive for each in observed.instances)
    all_down = all_down and not any(map(observed.may_run_unreported, observed.pools))
    if all_down or observed.clock.passed(observed.attempt.halted_at, grace + KILL_MARGIN_SECONDS):
        return Decision(State.STOPPED, because(Why.STOPPED) if observed.stop_requested else cause)
    if not observed.stop_requested:
        return Decision(State.STOPPING, because(Why.GIVING_WAY, cause, seconds=grace))
    return Decision(State.STOPPING, because(Why.STOPPING, seconds=grace))


def _pool_failure(observed: Observation) -> Reason | None:
    for status in observed.pools.values():
        if status.refusal:
            return status.refusal
    # A job in one pool holds nothing elsewhere, and may well be training: it waits without limit.
    if observed.plan.resolved.cross_pool:
        for pool, since in observed.attempt.unreachable.items():
            if observed.clock.passed(datetime.fromisoformat(since), observed.pool_grace_seconds):
                return because(Why.POOL_LOST, pool=pool, seconds=observed.pool_grace_seconds)
    return None


def _outage(observed: Observation) -> Reason | None:
    for pool in observed.attempt.unreachable:
        if pool in observed.outages:
            return observed.outages[pool]
        if observed.plan.resolved.cross_pool:
            return because(Why.POOL_UNREACHABLE_FOR_NOW, pool=pool, seconds=observed.pool_grace_seconds)
        return because(Why.POOL_UNREACHABLE, pool=pool)
    return None


def _starting(observed: Observation) -> Decision:
    clock, attempt = observed.clock, observed.attempt
    deadline = observed.plan.spec.start_deadline_seconds
    # Time in a cluster's own queue does not count against the start deadline.
    dequeued_at = min(
        filter(None, (attempt.step_at(pool, Step.DEQUEUED) for pool in attempt.steps)), default=None
    )
    for pool, status in observed.pools.items():
        if status.queued:
            partial = observed.plan.resolved.cross_pool and not attempt.unreachable
            if partial and clock.passed(dequeued_at, min(PARTIAL_ADMISSION_SECONDS, deadline)):
                return Decision(State.STOPPED, because(Why.WITHDRAWN, pool=pool))
            return Decision(State.STARTING, because(Why.IN_CLUSTER_QUEUE, pool=pool, message=status.note))
    for each in observed.instances:
        troubled = each.pool in observed.pools and each.why.category is Category.SETUP
        if troubled and clock.passed(each.troubled_since, TROUBLE_GRACE_SECONDS):
            return Decision(State.FAILED, each.why)

    why = _outage(observed) or _obstacle(observed)
    if clock.passed(dequeued_at, deadline):
        if why.category is Category.SETUP:
            return Decision(State.FAILED, why)
        return Decision(State.FAILED, because(Why.START_DEADLINE, seconds=deadline, cause=why))
    return Decision(State.STARTING, why)


def _obstacle(observed: Observation) -> Reason:
    """Return what best explains why the attempt does not run yet."""
    pending = [each for each in observed.instances if each.state == InstanceState.PENDING]
    for each in pending:
        if each.troubled_since or each.reason_code == Why.UNSCHEDULABLE:
            return each.why
    for each in pending:
        if each.reason_code == Why.PREPARING and each.name in observed.warnings:
            return because(Why.HELD_UP, instance=each.name, message=observed.warnings[each.name])
    for pool, status in observed.pools.items():
        if status.note:
            return because(Why.POOL_SAYS, pool=pool, message=status.note)
    if len(observed.instances) == 1 and pending[0].reason_code:
        return pending[0].why
    return because(Why.STARTING, ready=len(observed.instances) - len(pending), total=len(observed.instances))


def _replacing(observed: Observation) -> Decision:
    """Go on running, unless a lost instance's place has been empty for as long as a start may take."""
    deadline, replaced = observed.plan.spec.start_deadline_seconds, observed.plan.resolved.replaced
    places = [(each, each.finished_at) for each in observed.to_replace]
    places += [(each, replaced[each.rank][-1]) for each in observed.awaited_replacements]
    for each, since in places:
        if observed.clock.passed(since, deadline):
            return Decision(State.FAILED, because(Why.NO_REPLACEMENT, each.why, seconds=deadline))
    first = places[0][0]
    return Decision(State.RUNNING, _outage(observed) or because(Why.REPLACING, first.why, rank=first.rank))


def _running(observed: Observation) -> Decision:
    if outage := _outage(observed):
        return Decision(State.RUNNING, outage)
    if failed := next((each for each in observed.node_tests if each.bad_nodes), None):
        return Decision(State.FAILED, failed.outcome)
    if observed.awaits_node_tests:
        return Decision(State.RUNNING, because(Why.TESTING_NODES))
    if observed.hang:
        observed.clock.wake_in(HUNG_RECHECK_SECONDS)
        silence = observed.plan.spec.silence
        return Decision(State.FAILED if silence and silence.restart else State.RUNNING, observed.hang)
    if done := sum(each.ended for each in observed.instances):
        return Decision(State.RUNNING, because(Why.FINISHING, done=done, total=len(observed.instances)))
    return Decision(State.RUNNING, because(Why.RUNNING))
