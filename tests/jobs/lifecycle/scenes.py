"""An attempt without a database or a pool, for the pure parts of the reconciler."""

from datetime import UTC, datetime, timedelta

from jobs.lifecycle.decide import Clock, Observation
from jobs.lifecycle.drivers.status import PoolStatus, exit_reason
from jobs.models import Attempt, Instance
from jobs.planning.kinds import make_plan
from jobs.planning.plan import ResolvedSpec
from jobs.planning.spec import parse
from pools.snapshot import PoolSnapshot


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def scene(states, now=10, pools=("a",), **spec):
    """`states` has a word for each instance, or (exit code, time) for one that has ended."""
    tasks = [
        {"pool": name, "command": "x", "image": "x", "instances": len(states) // len(pools)} for name in pools
    ]
    resolved = ResolvedSpec(
        job_id="a" * 10,
        installation="test",
        spec=parse({"name": "job", "kind": "pytorch", "tasks": tasks} | spec),
        pools={name: PoolSnapshot(name=name) for name in pools},
    )
    plan = make_plan(resolved)
    instances = [
        Instance(name=f"i{each.rank}", rank=each.rank, pool=each.pool, uid="u") for each in plan.instances
    ]
    for instance, state in zip(instances, states, strict=True):
        if isinstance(state, str):
            instance.state, instance.alive = state, state == "running"
        else:
            instance.exit_code, instance.finished_at = state[0], at(state[1])
            instance.state = "failed" if state[0] else "succeeded"
            instance.why = exit_reason(instance.name, state[0])
    attempt = Attempt(state="starting", steps={name: {"dequeued": at(0).isoformat()} for name in pools})
    if "pending" not in states:
        attempt.state = "running"
        attempt.enter("running", at(0))
    return Observation(plan, attempt, instances, Clock(at(now)), {name: PoolStatus() for name in pools})
