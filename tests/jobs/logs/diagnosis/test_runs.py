"""The diagnosis of jobs that really run, with the times and exit codes that a pool reports."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.jobs.lifecycle.runs import PYTHON, Run, task

PROGRAM = """
import os, time, traceback
if os.environ["NODE_RANK"] == "0":
    try:
        import apex
    except ImportError:
        traceback.print_exc()
    time.sleep(600)
marker = os.environ["OUTPUT_DIR"] + "/failed"
time.sleep(1)
if not os.path.exists(marker):
    open(marker, "w")
    raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
raise ValueError("bad batch")
"""


def diagnosis(run):
    run.released()
    return run.console.api.get(f"jobs/{run.id}/diagnosis/").raise_for_status().json()


def test_each_attempt_shows_its_own_cause_and_log(console, page):
    retries = {"limit": 2, "backoff_seconds": 0}
    run = Run(console, task("local", f"python -c {shlex.quote(PROGRAM)}", instances=2), retries=retries)
    assert diagnosis(run)["sentence"] == "Rank 1 raised ValueError: bad batch"
    assert run.job["attempt"] == 2

    page.goto(f"/jobs/{run.id}/")
    expect(page.locator("#attempts")).to_contain_text("Rank 1 met a hardware fault")
    page.get_by_role("link", name="Attempt 1", exact=True).click()
    expect(page.locator(".diagnosis .is-target")).to_contain_text("uncorrectable ECC")
    expect(page.locator("#log")).to_contain_text("uncorrectable ECC")
    expect(page.locator("#log")).not_to_contain_text("ValueError: bad batch")


@pytest.mark.parametrize(
    ("kind", "launcher", "rank"),
    [("mpi", "mpirun", "OMPI_COMM_WORLD_RANK"), ("slurm", "srun", "SLURM_PROCID")],
)
def test_a_crash_is_put_down_to_the_instance_that_the_launcher_names(console, pool_a, kind, launcher, rank):
    # mpirun names no host if a rank dies while the others are still being started.
    command = f"""#!/bin/bash\n{launcher} sh -c 'sleep 5; [ "${rank}" = 0 ] || kill -SEGV $$'"""
    run = Run(console, task(pool_a, command, instances=2, image=PYTHON), kind=kind)
    found, last = diagnosis(run), run.job["instances"][-1]
    assert (found["cause"], found["instance"]["name"]) == ("segfault", last["name"])
