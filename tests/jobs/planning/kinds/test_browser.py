import pytest
from playwright.sync_api import expect

from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import job

FAILING_SCRIPT = """#!/bin/bash
#SBATCH --job-name=mnist_cnn_tb   \t\t\t# 作业名
#SBATCH --output=/mnt/test/mnist_train_%j.out  \t\t# 标准输出与错误输出的文件名

srun sh -c 'echo "worker $SLURM_NODEID is ready"'
/usr/bin/python3  /mnt/test/mnist_train.py
"""


def enter(page, command):
    page.keyboard.type(command)
    page.keyboard.press("Enter")


@pytest.mark.slow
def test_a_failed_retained_slurm_jobs_output_file_is_read_in_the_browsers_terminal(
    console, page, pool_a, cluster_a, node_disk
):
    console.post(f"pools/{pool_a}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    mounted = {"mounts": [{"storage": "disk", "path": "/mnt/test"}]}
    job_id = console.submit(job("slurm", pool_a, FAILING_SCRIPT, mounted, retention={"when": "on_failure"}))
    console.wait(job_id, "failed")

    page.goto(f"/jobs/{job_id}/")
    expect(page.get_by_text("The containers are kept for another")).to_be_visible()
    failed = page.locator("#instances tr", has=page.locator(".lamp-failed"))
    failed.get_by_role("link", name="Enter container").click()
    state, screen = page.locator("#terminal-state"), page.locator(".xterm-rows")
    expect(state).to_have_text("Connected")
    enter(page, "cat /mnt/test/mnist_train_1.out; echo I am $(id -u)")
    for line in ("worker 0 is ready", "worker 1 is ready", "/usr/bin/python3: No such file", "I am 1000"):
        expect(screen).to_contain_text(line)

    page.set_viewport_size({"width": 400, "height": 700})

    def the_shell_has_the_screens_size():
        rows = screen.locator("> div").count()
        enter(page, "clear; stty size")
        expect(screen).to_contain_text(f"{rows} 4", timeout=3000)  # Forty-odd columns.
        return True

    eventually(the_shell_has_the_screens_size)
    enter(page, "exit 3")
    expect(state).to_have_text("The shell ended with exit code 3.")
    page.get_by_role("button", name="Open a new shell").click()
    expect(state).to_have_text("Connected")

    page.get_by_role("link", name="Back to the job").click()
    page.get_by_role("button", name="Release now").click()
    eventually(lambda: cluster_a.leftovers(job_id) == [])
    eventually(lambda: "This container is not running" in page.goto(f"/jobs/{job_id}/terminal/1/").text())
