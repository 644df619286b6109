import os
import shlex

import pytest

from tests.frameworks.training import FITTED, MARKS, SIZE, summary_of, trained, with_program
from tests.jobs.lifecycle.runs import evict
from tests.jobs.planning.kinds.runs import example

pytestmark = MARKS


@pytest.fixture
def summing(spread, image):
    task = {"image": image("jax"), "resources": SIZE, "command": with_program("with_jax", "python3 train.py")}
    run = spread.run("jax", task, stop_grace_seconds=20)
    for rank in range(3):
        run.prints("sum 6\n", rank=rank)
    return run


def test_the_example_trains(spread, image):
    run = spread.run("jax", example("jax-parallel", "", image=image("jax"))["tasks"][0])
    run.wait("succeeded")
    log = run.logs()
    assert log.count("all-reduce of 1..3 gives 6\n") == log.count(FITTED) == 3, log
    spread.assert_nothing_left(run)


def test_every_process_saves_at_the_same_step_when_stopped(spread, summing):
    summing.ask("stop")
    summing.wait("stopped")
    steps = [summing.logs(rank=rank).partition("saved at ")[2].split()[:1] for rank in range(3)]
    assert steps[0]
    assert steps == [steps[0]] * 3
    spread.assert_nothing_left(summing)


def test_a_lost_worker_fails_the_job_as_a_disruption(spread, summing, console):
    evict(spread.clusters[-1], summing.instance(2)["name"])
    assert "evicted" in summing.wait("failed")["reason"]
    spread.assert_nothing_left(summing)
    assert summary_of(console, summing.id)["instance"]["rank"] == 2


def test_mpi4py_still_starts_beside_the_variables_that_jax_reads(one_cluster, image):
    command = "python3 -c 'from mpi4py import MPI; print(\"alone:\", MPI.COMM_WORLD.size)'"
    run = one_cluster.run("jax", {"image": image("jax"), "resources": SIZE, "command": command})
    run.wait("succeeded")
    assert run.logs().count("alone: 1\n") == 3


def test_the_example_trains_on_the_local_pool(console):
    if not (python := os.environ.get("JAX_PYTHON")):
        pytest.skip("JAX_PYTHON names no Python that has JAX")
    spec = example("jax-parallel", "local", image="", command=f"{shlex.quote(python)} train.py")
    log = trained(console, spec)
    assert log.count("all-reduce of 1..2 gives 3\n") == log.count(FITTED) == 2, log
