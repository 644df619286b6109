"""An attempt without a database or a pool, for the pure parts of the reconciler."""

from datetime import UTC, datetime, timedelta

from jobs.kinds import make_plan
from jobs.lifecycle.decide import Clock, Facts
from jobs.lifecycle.sighting import PoolView, exit_reason
from jobs.models import Attempt, Instance
from jobs.plan import Launch
from jobs.spec import parse
from pools.snapshot import PoolSnapshot


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def scene(states, now=10, pools=("a",), **spec):
    """`states` has a word for each instance, or (exit code, time) for one that has ended."""
    tasks = [
        {"pool": name, "command": "x", "image": "x", "instances": len(states) // len(pools)} for name in pools
    ]
    launch = Launch(
        job_id="a" * 10,
        installation="test",
        spec=parse({"name": "job", "kind": "pytorch", "tasks": tasks} | spec),
        pools={name: PoolSnapshot(name=name) for name in pools},
    )
    plan = make_plan(launch)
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
    attempt = Attempt(state="starting", scheduled_at=at(0))
    if "pending" not in states:
        attempt.state, attempt.started_at = "running", at(0)
    return Facts(plan, attempt, instances, Clock(at(now)), {name: PoolView() for name in pools})
