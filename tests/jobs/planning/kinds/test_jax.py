import pytest

from jobs.planning import KINDS
from tests.jobs.planning.plans import env_of, plan_of, rendered, snapshot, task


def test_processes_are_numbered_across_pools_and_each_has_all_of_its_accelerators():
    size = {"resources": {"accelerators": 4}}
    last = env_of(rendered(plan_of(task("a", instances=2, **size), task("b", **size), kind="jax"))[-1])
    assert last["JAX_NUM_PROCESSES"] == last["OMPI_COMM_WORLD_SIZE"] == "3"
    assert last["JAX_PROCESS_ID"] == last["OMPI_COMM_WORLD_RANK"] == "2"
    assert last["JAX_LOCAL_DEVICE_IDS"] == "0,1,2,3"


def test_the_users_own_coordinator_is_left_alone():
    env = env_of(rendered(plan_of(task(instances=2), kind="jax", env={"JAX_COORDINATOR_ADDRESS": "a:1"}))[0])
    assert env["JAX_COORDINATOR_ADDRESS"] == "a:1"
    assert "TRAINSHED_EXPORTS" not in env


@pytest.mark.parametrize(
    ("own", "fields", "words"),
    [
        ({}, {"env": {"http_proxy": "p", "no_proxy": "10.0.0.0/8"}}, None),
        ({}, {"env": {"http_proxy": "p"}}, "With http_proxy set"),
        ({"command": "mpirun -np 2 python a.py"}, {}, "without mpirun"),
        ({"roles": {"worker": {"resources": {"accelerators": 1}}}}, {}, "the same number"),
        ({"resources": {"accelerators": 8}}, {"pools": [snapshot(profile="ascend")]}, "cannot use NPUs"),
    ],
)
def test_pre_flight(own, fields, words):
    found = KINDS["jax"].check(plan_of(task(instances=2, **own), kind="jax", **fields))
    assert [words in each.message for each in found] == ([True] if words else [])
