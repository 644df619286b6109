"""Real instances, on the local pool and in pods."""

import pytest
from playwright.sync_api import expect

from tests.client.conftest import cli, trainshed  # noqa: F401
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import PYTHON, Run, task
from tests.jobs.usage.test_readings import NVIDIA

MIB = 1024**2
HOLDS = "python3 -c \"\nheld = b'x' * 200 * 2**20\ndef spin():\n    while True: pass\nprint('up')\nspin()\""


def usage(run, **query):
    return run.console.api.get(f"jobs/{run.id}/usage/", params=query).raise_for_status().json()


def latest(run, rank=0, at_least=1):
    return eventually(
        lambda: (samples := usage(run)["instances"][rank]["samples"])[at_least - 1 :] and samples[-1]
    )


def test_a_local_job_is_shown_on_its_page_and_by_the_commands(console, page, trainshed):  # noqa: F811
    run = Run(console, task("local", HOLDS), env={"STACK_LISTENER": "1"})
    run.prints("up")
    page.goto(f"/jobs/{run.id}/")
    expect(page.locator("#usage figcaption")).to_have_text(["CPU cores", "Memory, GiB"])
    sample = latest(run, at_least=2)
    assert 200 * MIB < sample["memory_bytes"] < 280 * MIB and 0 < sample["cpu_cores"] < 1.2
    assert sample["cpu_throttled"] is sample["memory_limit_bytes"] is None
    assert trainshed("top", run.id).output.split()[:4] == ["RANK", "ROLE", "TIME", "CPU"]

    page.get_by_role("button", name="Show stacks").click()
    expect(page.locator("#stacks p")).to_have_text("Rank 0 is in spin (<string>:4).")
    assert "    spin (<string>:4)\n" in trainshed("stacks", run.id).output
    run.ask("stop")
    expect(page.locator("#usage li")).to_contain_text("peaked at")
    assert run.logs() == "up\n" and "Try" in trainshed("top", run.id).output


@pytest.mark.slow
def test_a_throttled_busybox_of_a_user_without_an_account_is_measured(console, pool_a, cluster_a):
    tool = f"[ ! -e /tmp/driver ] || echo '{NVIDIA}'"
    settings = {"vendor": "nvidia", "accelerator": "nvidia.com/gpu", "usage_command": tool}
    console.post("profiles/", {"name": f"for-{pool_a}", "settings": settings})
    console.api.patch(f"pools/{pool_a}/", json={"profile": f"for-{pool_a}"}).raise_for_status()
    command = "head -c 30000000 /dev/zero >/dev/shm/held; echo up; while :; do :; done"
    size = {"cpu": "50m", "memory": "128Mi", "accelerators": 3}
    run = Run(console, task(pool_a, command, resources=size, run_as_user=54321))
    eventually(lambda: {each["kind"] for each in usage(run)["findings"]} == {"throttled", "unknown"})
    assert latest(run)["accelerators"][0]["utilization"] is None

    pod = run.instance(0)["name"]
    cluster_a.kubectl("exec", pod, "--", "touch", "/tmp/driver")
    eventually(lambda: latest(run)["accelerators"][0]["power_watts"] == 631.95)
    sample = latest(run)
    assert sample["cpu_cores"] == pytest.approx(0.05, abs=0.02) and 30e6 < sample["memory_bytes"] < 45e6
    assert (sample["cpu_limit"], sample["memory_limit_bytes"]) == (0.05, 128 * MIB)
    assert run.ask("stacks")["summary"] == "No Python program is running."
    run.ask("stop")
    assert run.logs() == "up\n" and usage(run)["instances"][0]["samples"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mpi", "slurm"])
def test_ranks_that_a_launcher_starts_are_measured_and_read(console, pool_a, kind):
    launcher = {"mpi": "mpirun", "slurm": "#!/bin/sh\nsrun --ntasks 2"}[kind]
    program = "python3 -uc \"import time\ndef nap():\n    time.sleep(600)\nprint('up')\nnap()\""
    for listener in "01":
        env = {"STACK_LISTENER": listener}
        run = Run(console, task(pool_a, f"{launcher} {program}", 2, image=PYTHON), kind=kind, env=env)
        run.prints("up", 2)
        assert run.ask("stacks")["summary"] == "2 ranks are in nap (<string>:3)."
        assert all(latest(run, each["rank"])["memory_bytes"] for each in run.job["instances"])
        run.ask("stop")
        run.released()
