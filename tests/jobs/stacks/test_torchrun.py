"""Real torchrun on the lab, with no setting in the job."""

import shlex
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import TORCH, Run, task

LIMIT = 16
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
# Each way of reading stacks, on each size.
SIZES = [(2, ""), (2, "1"), (4, "0"), (4, "1")]


@pytest.fixture(scope="module")
def impatient(tmp_path_factory, cluster_a):
    """A console with a short default limit, and its pool."""
    with (
        closing(
            Console(tmp_path_factory.mktemp("console"), {"TRAINSHED_HANG_SECONDS": str(LIMIT)})
        ) as console,
        registered_pool(console.start(), cluster_a) as pool,
    ):
        yield console, pool


def start(impatient, program, arguments="", instances=2, fields=None, **env):
    console, pool = impatient
    text = (Path(__file__).with_name("programs") / f"{program}.py").read_text()
    command = f"cd && printf %s {shlex.quote(text)} >train.py\ntorchrun train.py {arguments}"
    size = {"resources": {"cpu": "400m", "memory": "1500Mi"}}
    return Run(console, task(pool, command, instances, **TORCH | size), env=env, **fields or {})


def hang_after(run, phase):
    run.prints(f"begin {phase}")
    eventually(lambda: "hung" not in run.job["reason"] or phase in run.job["reason"])
    return eventually(lambda: run.says("The job is hung")["reason"], timeout=240)


def hangs_so_far(run):
    return sum("hung" in each["message"] for each in run.timeline())


@pytest.mark.parametrize(("instances", "listener"), SIZES)
def test_each_hang_is_explained_and_quiet_work_is_left_alone(impatient, cluster_a, instances, listener):
    phases = "nap load_shard epoch compute_quietly step_quietly mismatch"
    run = start(
        impatient,
        "hangs",
        phases,
        instances,
        QUIET_SECONDS=str(2 * LIMIT + 8),
        STACK_LISTENER=listener,
    )
    odd, others = instances - 1, "Rank 0 waits" if instances == 2 else "3 ranks wait"

    def release(command):
        cluster_a.kubectl("exec", run.instance(odd)["name"], "--", "sh", "-c", command)
        eventually(lambda: not run.job["hung_since"], timeout=120)

    assert f"{others} in all_reduce (train.py:18); rank {odd} is in nap (train.py:23)." in hang_after(
        run, "nap"
    )
    stacks = run.console.api.get(f"jobs/{run.id}/stacks/").json()
    assert (stacks["trigger"], stacks["odd_rank"], stacks["groups"][0]["ranks"]) == ("hang", odd, str(odd))
    assert [each["count"] for each in stacks["groups"] if each["part"] == "program"] == [1, instances - 1]
    release("touch /tmp/wake")

    assert f"; rank {odd} is in load_shard (train.py:28)." in hang_after(run, "load_shard")
    release("echo >/tmp/pipe")

    assert f"; rank {odd} waits for its data loader in epoch (train.py:42)." in hang_after(run, "epoch")
    helpers = [each["where"] for each in run.ask("stacks")["groups"] if each["part"] == "helper"]
    assert "load_shard (train.py:28)" in helpers
    release("echo >/tmp/pipe")

    run.prints("begin mismatch")
    assert hangs_so_far(run) == 3
    reason = hang_after(run, "mismatch")
    assert "in all_reduce (train.py:18)" in reason and f"ank {odd} waits in broadcast (train.py:60)" in reason
    run.ask("stop")
    run.released()


@pytest.mark.parametrize("instances", [2, 4])
def test_a_collectives_timeout_names_the_rank_that_did_not_arrive(impatient, instances):
    run = start(impatient, "straggler", instances=instances, SLOW_RANK="1", TIMEOUT="8")
    reason = run.wait("failed")["reason"]
    assert reason.startswith("Rank 1 did not arrive") and "It was in next_batch (train.py:19)." in reason
    run.released()


@pytest.mark.parametrize(("instances", "listener"), [(2, "1"), (4, "0")])
def test_a_steady_straggler_is_named(impatient, instances, listener):
    run = start(impatient, "straggler", instances=instances, SLOW_RANK="1", STACK_LISTENER=listener)
    [named] = eventually(
        lambda: [each for each in run.timeline() if "straggler" in each["message"]], timeout=400
    )
    assert (
        named["message"].startswith("Rank 1 is a straggler")
        and "next_batch (train.py:19)" in named["message"]
    )
    assert "straggler" in [
        each["kind"] for each in run.console.api.get(f"jobs/{run.id}/usage/").json()["findings"]
    ]
    run.ask("stop")
    run.released()


def test_stacks_are_taken_before_a_restart_and_become_the_diagnosis(impatient):
    run = start(impatient, "hangs", "nap", fields={"silence": {"seconds": LIMIT, "restart": True}})
    assert run.console.wait(run.id, "failed", timeout=600)["attempt"] == 2
    found = run.console.api.get(f"jobs/{run.id}/diagnosis/", params={"attempt": 1}).json()
    assert (found["cause"], found["instance"]["rank"]) == ("hung", 1) and "in nap (train.py:23)" in found[
        "sentence"
    ]
    assert run.console.api.get(f"jobs/{run.id}/stacks/", params={"attempt": 1}).json()["odd_rank"] == 1
