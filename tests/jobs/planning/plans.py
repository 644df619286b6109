"""Plans made without a database."""

from jobs.planning.kinds import make_plan
from jobs.planning.plan import ResolvedSpec
from jobs.planning.render import render
from jobs.planning.spec import parse
from pools.profiles.built_in import profiles
from pools.snapshot import PoolSnapshot

JOB_ID = "abcdefghij"
PROFILES = {name: settings for name, _description, settings in profiles()}


def snapshot(name="gpu", profile="nvidia", **fields):
    settings = PROFILES[profile] if isinstance(profile, str) else profile
    return PoolSnapshot(name=name, namespace="team", profile=settings, **fields)


def task(pool="gpu", **fields):
    return {"pool": pool, "image": "train:1", "command": "python train.py"} | fields


def plan_of(*tasks, pools=None, resolved=None, **fields):
    spec = parse({"name": "run", "kind": "pytorch", "tasks": list(tasks) or [task()]} | fields)
    by_name = {pool.name: pool for pool in pools or [snapshot(each.pool) for each in spec.tasks]}
    return make_plan(
        ResolvedSpec(job_id=JOB_ID, installation="here", spec=spec, pools=by_name, **resolved or {})
    )


def rendered(plan, kind="Pod", **options):
    objects = [each for pool in plan.resolved.pools for each in render(plan, pool, **options)]
    return [each for each in objects if each["kind"] == kind]


def env_of(pod):
    return {
        each["name"]: each.get("value", each.get("valueFrom")) for each in pod["spec"]["containers"][0]["env"]
    }
