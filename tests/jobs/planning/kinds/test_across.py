"""What TensorFlow, MindSpore and MPI make of a job with a task in each of two pools."""

import json
import os
import subprocess

import pytest

from jobs.planning.kinds import KINDS, tensorflow
from jobs.planning.kinds.mpi import agent, mpirun
from jobs.planning.plan import Address
from jobs.planning.render import render
from jobs.planning.render.variables import plain_variables
from jobs.planning.spec.values import MAX_INSTANCES
from tests.jobs.planning.plans import plan_of, rendered, snapshot, task

STEM = "run-abcdefghij-1"
ADDRESSES = ["10.1.0.1", "10.1.0.2", "10.2.0.1", "10.2.0.2", "10.2.0.3"]
LONGEST_ADDRESS = ":".join(["fd00"] * 8)
HOST_NETWORK = {"federation_network": "host"}
MPIRUN = f"mpirun {' '.join(mpirun.required_flags(1).values())} python train.py"


def plan_across(kind, east=None, west=None, profiles=("nvidia", "nvidia"), **fields):
    shared = {"instances": 2} | ({"command": MPIRUN} if kind == "mpi" else {})
    tasks = task("east", **shared | (east or {})), task("west", **shared | (west or {}))
    pools = [snapshot(name, profile) for name, profile in zip(("east", "west"), profiles, strict=True)]
    return plan_of(*tasks, kind=kind, pools=pools, **fields)


def cards(count):
    return {"resources": {"accelerators": count}}


def after_barrier(plan, rank, command, addresses=ADDRESSES):
    """What a command prints in an instance, once it has read the address script."""
    script = KINDS[plan.spec.kind].address_script(plan, addresses[: len(plan.instances)])
    given = plain_variables(plan, plan.instances[rank])
    env = {name: value for name, value in given.items() if isinstance(value, str)} | {"PATH": os.defpath}
    return subprocess.check_output(["sh"], input=script + command, env=env, text=True).strip()


def findings(plan):
    return [(found.field, found.blocks) for found in KINDS[plan.spec.kind].check(plan)]


def test_tf_config_lists_the_addresses_of_all_pools():
    plan = plan_across("tensorflow", west={"roles": {"ps": {"instances": 1}}})
    assert json.loads(after_barrier(plan, 3, "printenv TF_CONFIG")) == {
        "cluster": {
            "chief": ["10.1.0.1:2222"],
            "worker": ["10.1.0.2:2222", "10.2.0.1:2222", "10.2.0.2:2222"],
            "ps": ["10.2.0.3:2222"],
        },
        "task": {"type": "worker", "index": 2},
        "environment": "cloud",
    }


def test_on_the_nodes_network_each_instance_has_its_own_port():
    plan = plan_across("tensorflow", resolved=HOST_NETWORK, port=3000)
    config = json.loads(after_barrier(plan, 0, "printenv TF_CONFIG", ["fd00::1"] * 4))
    assert config["cluster"]["worker"] == ["[fd00::1]:3001", "[fd00::1]:3002", "[fd00::1]:3003"]
    plan = plan_across("mpi", resolved=HOST_NETWORK, port=3000)
    assert after_barrier(plan, 0, f"agent_of {STEM}-worker-2") == "10.2.0.2 3003"
    assert KINDS["mpi"].port_count(plan) == 4


def test_the_jobs_own_variables_win():
    plan = plan_across("tensorflow", env={"TF_CONFIG": "{}"})
    assert after_barrier(plan, 0, "printenv TF_CONFIG") == "{}"
    plan = plan_across("mpi", env={"MASTER_ADDR": "mine"}, launcher_slots=0)
    assert after_barrier(plan, 0, "printenv MASTER_ADDR") == "mine"


def test_the_largest_tensorflow_job_gets_its_variable_and_a_larger_one_is_refused():
    limit = tensorflow.MAX_ACROSS_POOLS
    plan = plan_across("tensorflow", {"instances": limit - 2}, port=65535)
    config = json.loads(after_barrier(plan, limit - 1, "printenv TF_CONFIG", [LONGEST_ADDRESS] * limit))
    assert (len(config["cluster"]["worker"]), findings(plan)) == (limit - 1, [])
    assert findings(plan_across("tensorflow", {"instances": limit - 1})) == [("tasks.0.instances", True)]


def test_the_largest_mpi_job_fits_its_config_map():
    plan = plan_across("mpi", {"instances": MAX_INSTANCES - 2}, name="n" * 200)
    script = KINDS["mpi"].address_script(plan, [LONGEST_ADDRESS] * MAX_INSTANCES)
    files = render(plan, "west")[0]["data"]
    assert len(script) + sum(len(text.encode()) for text in files.values()) < 1024**2


def test_mindspore_has_one_scheduler_and_numbers_the_workers_through():
    plan = plan_across("mindspore", {"instances": 1} | cards(1), {"instances": 1} | cards(1))
    assert [(each.pool, each.env["MS_ROLE"], each.env["MS_NODE_RANK"]) for each in plan.instances] == [
        ("east", "MS_SCHED", "0"),
        ("east", "MS_WORKER", "0"),
        ("west", "MS_WORKER", "1"),
    ]
    last = plan.instances[-1].env
    assert (last["MS_SCHED_HOST"], last["MS_WORKER_IP"]) == (Address.LEADER, Address.OWN)
    assert last["MS_WORKER_NUM"] == "2"


def test_an_mpi_launcher_holds_no_credentials_and_the_key_is_only_in_the_secret():
    plan, key = plan_across("mpi"), {"TRAINSHED_JOB_KEY": "the job's key"}
    objects = [each for pool in ("east", "west") for each in render(plan, pool, key)]
    assert {each["kind"] for each in objects} == {"ConfigMap", "Secret", "NetworkPolicy", "Service", "Pod"}
    assert [each["kind"] for each in objects if "the job's key" in json.dumps(each)] == ["Secret", "Secret"]
    assert not any(pod["spec"]["automountServiceAccountToken"] for pod in rendered(plan))


def test_each_mpi_task_has_its_own_slots_and_preparation():
    launcher = {"roles": {"launcher": {"resources": {"cpu": 1}}}}
    west = cards(2) | {"roles": {"worker": {"command": "pip install x"}}}
    plan = plan_across("mpi", cards(8) | launcher | {"command": "mpirun -np 12 train"}, west)
    assert rendered(plan, "ConfigMap")[1]["data"]["etc_mpi_hostfile"].split() == [
        *(f"{STEM}-worker-0", "slots=8"),
        *(f"{STEM}-worker-1", "slots=2"),
        *(f"{STEM}-worker-2", "slots=2"),
    ]
    assert ["pip install x" in each.command for each in plan.instances] == [False, False, True, True]
    assert after_barrier(plan, 3, "printenv MASTER_ADDR TRAINSHED_SUBNET") == "10.1.0.2\n10.0.0.0/14"


@pytest.mark.parametrize(
    ("addresses", "subnet"),
    [
        (["192.0.2.11", "192.0.2.13"], "192.0.2.8/29"),
        (["192.0.2.11", "192.0.2.11"], "192.0.2.10/31"),
        (["fd00::1", "fd00::1:1"], "fd00::/111"),
    ],
)
def test_the_subnet_holds_every_address(addresses, subnet):
    assert agent.subnet_of(addresses) == subnet


def test_the_recommended_line_suits_every_pool_and_ends_the_warning():
    def line(plan):
        return KINDS["mpi"].suggestions(plan)[0].text

    assert "NCCL_IB_TC" in line(plan_across("mpi", cards(8), cards(8), ("nvidia-roce", "nvidia-roce")))
    assert "NCCL_" not in line(plan_across("mpi", cards(8), cards(8), ("nvidia-roce", "nvidia")))
    plan = plan_across("mpi", resolved=HOST_NETWORK)
    assert findings(plan) == [("tasks.0.command", False)]
    taken = plan_across("mpi", {"command": line(plan)}, resolved=HOST_NETWORK)
    assert (findings(taken), line(taken)) == ([], line(plan))


@pytest.mark.parametrize(
    ("kind", "east", "west", "expected"),
    [
        ("tensorflow", cards(2), cards(2), []),
        ("tensorflow", cards(2), cards(4), [("tasks.1.resources.accelerators", False)]),
        ("tensorflow", cards(2), cards(4) | {"roles": {"ps": {"instances": 1}}}, []),
        ("mindspore", cards(1), cards(0), []),
        ("mindspore", cards(2), cards(4), [("tasks.1.resources.accelerators", False)]),
        (
            "mindspore",
            cards(2) | {"command": "msrun a"},
            cards(4),
            [("tasks.1.resources.accelerators", True)],
        ),
        ("mpi", cards(2), cards(4) | {"image": "mirror.example/train:1"}, []),
        ("mpi", {}, {"image": "train:2"}, [("tasks.1.image", False)]),
        ("mpi", {}, {"command": "pip install x"}, [("tasks.1.command", False)]),
        ("mpi", {"code": {"source": "example", "example": "ddp"}}, {}, [("tasks.1.code.source", False)]),
        ("mpi", {}, {"roles": {"worker": {"command": "sshd -D"}}}, [("tasks.1.roles.worker.command", False)]),
    ],
)
def test_tasks_that_do_not_suit_each_other_are_pointed_out(kind, east, west, expected):
    assert findings(plan_across(kind, east, west)) == expected


@pytest.mark.parametrize("kind", ["tensorflow", "mindspore", "mpi"])
def test_accelerators_of_two_vendors_are_pointed_out(kind):
    assert findings(plan_across(kind, cards(1), cards(1), ("nvidia", "ascend"))) == [("tasks.1.pool", False)]
    assert findings(plan_across(kind, profiles=("nvidia", "ascend"))) == []


def test_the_mpi_agent_needs_the_next_port():
    assert findings(plan_across("mpi", port=65535)) == [("port", True)]
