"""TensorFlow and MindSpore, with instances in cluster a and in cluster b."""

import re

import pytest

from tests.frameworks.training import FITTED, MARKS, SIZE, spec, trained
from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import across, example, output_of

pytestmark = MARKS
ONE = {"instances": 1}
# Each program takes --fail, on which rank 1 raises, and --wait, on which every rank saves at SIGTERM.
COMMANDS = {
    "tensorflow": ("with_collective", "python3 train.py"),
    "mindspore": ("with_mindspore", "msrun train.py"),
}


@pytest.fixture(params=COMMANDS)
def job(request, pool_a, federation, image):
    kind, (program, command) = request.param, COMMANDS[request.param]
    return lambda option, within=federation: across(
        spec(kind, pool_a, image(kind), program, f"{command} {option}", ONE, stop_grace_seconds=120), within
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("tensorflow-mirrored", "tensorflow"), ("mindspore-parallel", "mindspore")]
)
def test_the_example_trains(console, pool_a, federation, image, assert_nothing_left, name, kind):
    job_id = console.submit(across(example(name, pool_a, image=image(kind)), federation))
    console.wait(job_id, "succeeded", timeout=900)
    log = console.final_logs(job_id)
    assert log.count("all-reduce of 1..3 gives 6\n") == log.count(FITTED) == 3, log
    assert_nothing_left(job_id)


def test_on_the_nodes_network(console, job, host_federation):
    log = trained(console, job("", host_federation))
    assert sorted(re.findall(rf"rank (\d) of 2 processes: {re.escape(FITTED)}", log)) == ["0", "1"], log


def test_a_rank_that_fails_in_b_is_named(console, job, federation, assert_nothing_left):
    job_id = console.submit(job("--fail"))
    last = console.wait(job_id, "failed", timeout=900)["instances"][-1]
    assert last["pool"] == federation["pools"][1]
    console.final_logs(job_id)
    eventually(
        lambda: re.search(rf"Rank {last['rank']} .*ValueError: a bad batch", console.job(job_id)["reason"])
    )
    assert_nothing_left(job_id)


def test_a_stop_lets_the_ranks_save(console, job, assert_nothing_left):
    job_id = console.submit(job("--wait"))
    eventually(lambda: console.logs(job_id).count("waiting\n") == 2, timeout=900)
    console.post(f"jobs/{job_id}/stop/")
    log = output_of(console, job_id, "stopped")
    assert sorted(re.findall(r"rank (\d) has saved", log)) == ["0", "1"], log
    assert_nothing_left(job_id)


def test_a_chief_trains_through_a_parameter_server_in_b(console, pool_a, federation, image):
    job = spec("tensorflow", pool_a, image("tensorflow"), "with_parameter_server", "python3 train.py", ONE)
    log = trained(console, across(job, federation, roles={"ps": ONE}))
    assert f"on /job:ps/replica:0/task:0/device:CPU:0: {FITTED}" in log


def test_msrun_starts_two_processes_in_each_cluster(console, pool_a, federation, image):
    task = ONE | {"resources": SIZE | {"accelerators": 2}}
    job = spec("mindspore", pool_a, image("mindspore"), "with_mindspore", "msrun train.py", task)
    log = trained(console, across(job, federation))
    assert sorted(re.findall(rf"rank (\d) of 4 processes: {re.escape(FITTED)}", log)) == list("0123"), log
