import shlex
import subprocess

import pytest

from jobs.planning import KINDS
from jobs.planning.render.objects import MASK
from jobs.submission.preflight.rules import check_replacements
from tests.jobs.planning.plans import env_of, plan_of, rendered, snapshot, task

SIZE = {"cpu": "2500m", "memory": "8Gi", "accelerators": 2}


def ray_plan(own=None, **fields):
    return plan_of(task(**{"instances": 2, "resources": SIZE} | (own or {})), kind="ray", **fields)


def options(instance):
    return set(shlex.split(instance.command))


def test_each_instance_tells_ray_its_own_size():
    head, worker = ray_plan({"roles": {"head": {"resources": {"cpu": "1", "memory": "4Gi"}}}}).instances
    assert {"--num-cpus=1", "--num-gpus=0", "--port=6379"} <= options(head)
    assert {"--num-cpus=3", "--num-gpus=2"} <= options(worker)
    assert worker.env["TRAINSHED_MEMORY"] == str(8 * 1024**3)
    assert '--resources={"NPU": 2}' in options(ray_plan(pools=[snapshot(profile="ascend")]).leader)


def test_only_the_first_pool_has_the_head():
    plan = plan_of(task("a", instances=2), task("b"), kind="ray")
    assert [each.role for each in plan.instances] == ["head", "worker", "worker"]


def test_the_token_is_only_in_the_secret_whatever_the_workspace_sets():
    plan = ray_plan(resolved={"workspace_env": {"RAY_AUTH_TOKEN": "shared"}})
    assert rendered(plan, "Secret")[0]["stringData"] == {"RAY_AUTH_TOKEN": MASK}
    assert not any("RAY_AUTH_TOKEN" in env_of(pod) for pod in rendered(plan))


@pytest.mark.parametrize(
    ("leader", "address"), [("10.0.0.1", "10.0.0.1:6379"), ("fd00::1", "[fd00::1]:6379")]
)
def test_the_heads_address_comes_from_the_barrier(leader, address):
    env = env_of(rendered(ray_plan())[1])
    script = f'{env["TRAINSHED_EXPORTS"]}\necho "$RAY_ADDRESS"'
    given = {env["TRAINSHED_LEADER_VARIABLES"]: leader}
    assert subprocess.check_output(["/bin/sh", "-c", script], env=given, text=True) == f"{address}\n"


def test_a_role_prepares_its_instance_and_the_command_stays_text(tmp_path):
    command = "echo '$HOME' \"a b\" # c\n`false`"
    head = ray_plan({"command": command, "roles": {"head": {"command": "export A=1 # note"}}}).leader
    (tmp_path / "ray_node.py").write_text("import os, sys; print(os.environ['A'], sys.argv[-1], end='')")
    script = f"TRAINSHED_CONTROL={tmp_path}\n{head.command}"
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"1 {command}"


@pytest.mark.parametrize(
    ("own", "fields", "found"),
    [
        ({"command": "ray status; echo ray start"}, {}, []),
        ({"command": "ray start --head\npython a.py"}, {}, [("tasks.0.command", True)]),
        ({"command": "ray job submit --no-wait -- python a.py"}, {}, [("tasks.0.command", False)]),
        ({"roles": {"worker": {"command": "sleep infinity"}}}, {}, [("tasks.0.roles.worker.command", False)]),
        ({"resources": {"memory": "1Gi"}}, {}, [("tasks.0.resources.memory", False)]),
        ({}, {"secret_env": {"RAY_AUTH_TOKEN": "mine"}}, [("env", True)]),
        ({}, {"env": {"RAY_START_OPTIONS": "--labels='a"}}, [("env", True)]),
        ({}, {"ports": {"dashboard": 1234}}, [("ports", True)]),
        ({}, {"silence": {"seconds": 60}}, [("silence.seconds", False)]),
        ({}, {"port": 8265}, [("port", True)]),
    ],
)
def test_pre_flight(own, fields, found):
    assert [(each.field, each.blocks) for each in KINDS["ray"].check(ray_plan(own, **fields))] == found


def test_pre_flight_says_where_no_worker_is_replaced():
    queued = ray_plan(pools=[snapshot(gang="kueue", queue="q")])
    assert (ray_plan().replacement_limit, queued.replacement_limit) == (3, 0)
    assert [
        len(list(check_replacements(each))) for each in (ray_plan(), queued, plan_of(replacements=1))
    ] == [0, 1, 1]
