"""The state of a started attempt, from its instances, the success rule and the clock. It is pure."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from jobs.lifecycle.sighting import PoolView
from jobs.models import Attempt, Instance
from jobs.plan import Plan
from jobs.reasons import Fault, Reason, because
from jobs.states import InstanceState, State

TROUBLE_GRACE_SECONDS = 120
PARTIAL_ADMISSION_SECONDS = 60
KILL_MARGIN_SECONDS = 30  # After the grace time, for a node to kill a container and report it.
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
class Facts:
    plan: Plan
    attempt: Attempt
    instances: list[Instance]  # In rank order, like the plan's.
    clock: Clock
    views: dict[str, PoolView] = field(default_factory=dict)  # Of the pools that answered.
    stop_requested: bool = False
    pool_grace_seconds: int = 300
    last_output: dict[int, datetime] = field(default_factory=dict)  # By rank.
    silent_since: datetime | None = None  # None while nobody can tell.
    warnings: dict[str, str] = field(default_factory=dict)  # The cluster's latest, by instance name.


@dataclass(frozen=True)
class Verdict:
    state: State
    why: Reason


def decide(facts: Facts) -> Verdict:
    spec, attempt = facts.plan.spec, facts.attempt
    if attempt.state == State.STOPPING:
        return _stopping(facts)
    if result := _result(facts):
        return result
    if facts.stop_requested:
        return _stopping(facts)
    if failure := _pool_failure(facts):
        return Verdict(State.FAILED, failure)
    if facts.clock.passed(attempt.started_at, spec.time_limit_seconds):
        return Verdict(State.FAILED, because("time_limit", seconds=spec.time_limit_seconds))
    if any(each.state == InstanceState.PENDING for each in facts.instances):
        return _starting(facts)
    return _running(facts)


def first_failure(instances: list[Instance]) -> Instance | None:
    """A disruption or a memory kill makes its peers fail too, and may be reported after them."""

    def order(each: Instance) -> tuple[bool, datetime, int]:
        return each.reason_code in ("exit", "signal"), each.finished_at or NEVER, each.rank

    return min((each for each in instances if each.state == InstanceState.FAILED), key=order, default=None)


def _result(facts: Facts) -> Verdict | None:
    failures = [each.finished_at or NEVER for each in facts.instances if each.state == InstanceState.FAILED]
    succeeded_at = _succeeded_at(facts)
    if succeeded_at and succeeded_at <= min(failures, default=NEVER):
        return Verdict(State.SUCCEEDED, because("succeeded"))
    failure = first_failure(facts.instances)
    return Verdict(State.FAILED, failure.why) if failure else None


def _succeeded_at(facts: Facts) -> datetime | None:
    policy = facts.plan.spec.success_policy
    deciding = [each for each in facts.plan.instances if not each.auxiliary]
    if policy == "leader" or not deciding:
        deciding = [facts.plan.leader]
    instances = (facts.instances[each.rank] for each in deciding)
    times = [each.finished_at or NEVER for each in instances if each.state == InstanceState.SUCCEEDED]
    if policy == "any":
        return min(times, default=None)
    return max(times) if len(times) == len(deciding) else None


def _stopping(facts: Facts) -> Verdict:
    grace = facts.plan.spec.stop_grace_seconds
    all_down = all(each.ended and not each.alive for each in facts.instances)
    if all_down or facts.clock.passed(facts.attempt.halted_at, grace + KILL_MARGIN_SECONDS):
        return Verdict(State.STOPPED, because("stopped"))
    return Verdict(State.STOPPING, because("stopping", seconds=grace))


def _pool_failure(facts: Facts) -> Reason | None:
    for view in facts.views.values():
        if view.refusal:
            return view.refusal
    # A job in one pool holds nothing elsewhere, and may well be training: it waits without limit.
    if facts.plan.launch.cross_pool:
        for pool, since in facts.attempt.unreachable.items():
            if facts.clock.passed(datetime.fromisoformat(since), facts.pool_grace_seconds):
                return because("pool_lost", pool=pool, seconds=facts.pool_grace_seconds)
    return None


def _outage(facts: Facts) -> Reason | None:
    for pool in facts.attempt.unreachable:
        if facts.plan.launch.cross_pool:
            return because("pool_unreachable_for_now", pool=pool, seconds=facts.pool_grace_seconds)
        return because("pool_unreachable", pool=pool)
    return None


def _starting(facts: Facts) -> Verdict:
    clock, attempt = facts.clock, facts.attempt
    deadline = facts.plan.spec.start_deadline_seconds
    for pool, view in facts.views.items():
        if view.queued:
            partial = facts.plan.launch.cross_pool and not attempt.unreachable
            if partial and clock.passed(attempt.scheduled_at, min(PARTIAL_ADMISSION_SECONDS, deadline)):
                return Verdict(State.STOPPED, because("withdrawn", pool=pool))
            return Verdict(State.STARTING, because("in_cluster_queue", pool=pool, message=view.note))
    for each in facts.instances:
        if each.pool in facts.views and clock.passed(each.troubled_since, TROUBLE_GRACE_SECONDS):
            return Verdict(State.FAILED, each.why)

    why = _outage(facts) or _obstacle(facts)
    if clock.passed(attempt.scheduled_at, deadline):
        if why.fault is Fault.SETUP:
            return Verdict(State.FAILED, why)
        return Verdict(State.FAILED, because("start_deadline", seconds=deadline, cause=why))
    return Verdict(State.STARTING, why)


def _obstacle(facts: Facts) -> Reason:
    """What best explains why the attempt does not run yet."""
    pending = [each for each in facts.instances if each.state == InstanceState.PENDING]
    for each in pending:
        if each.troubled_since or each.reason_code == "unschedulable":
            return each.why
    for each in pending:
        if each.reason_code == "preparing" and each.name in facts.warnings:
            return because("held_up", instance=each.name, message=facts.warnings[each.name])
    for pool, view in facts.views.items():
        if view.note:
            return because("pool_says", pool=pool, message=view.note)
    if len(facts.instances) == 1 and pending[0].reason_code:
        return pending[0].why
    return because("starting", ready=len(facts.instances) - len(pending), total=len(facts.instances))


def _running(facts: Facts) -> Verdict:
    if outage := _outage(facts):
        return Verdict(State.RUNNING, outage)
    silence = facts.plan.spec.silence
    if silence and facts.clock.passed(facts.silent_since, silence.seconds):
        facts.clock.wake_in(HUNG_RECHECK_SECONDS)
        why = because("hung", seconds=silence.seconds, rank=_first_quiet(facts))
        return Verdict(State.FAILED if silence.restart else State.RUNNING, why)
    if done := sum(each.ended for each in facts.instances):
        return Verdict(State.RUNNING, because("finishing", done=done, total=len(facts.instances)))
    return Verdict(State.RUNNING, because("running"))


def _first_quiet(facts: Facts) -> int:
    """Ranks that never print, and those that only serve the others, say nothing by their silence."""
    running = [each.rank for each in facts.instances if not each.ended]
    working = [rank for rank in running if not facts.plan.instances[rank].auxiliary] or running
    return min(working, key=lambda rank: facts.last_output.get(rank, NEVER))
