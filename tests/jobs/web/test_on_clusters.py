"""Real torchrun jobs, filled into the wizard in Chromium."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.jobs.web.test_browser import job_id_of, press

TORCHRUN = """\
torchrun --nproc_per_node $NPROC_PER_NODE \\
  --nnodes $NNODES \\
  --node_rank $NODE_RANK \\
  --master_addr $MASTER_ADDR \\
  --master_port $MASTER_PORT train.py --steps 40"""
TRAINING_MS = 400_000

pytestmark = pytest.mark.timeout(900)


def fill_size(task, instances):
    task.get_by_label("Instances", exact=True).fill(str(instances))
    task.get_by_label("Size of an instance").select_option(label="Custom…")
    task.get_by_label("CPU cores").first.fill("0.7")


def fill_task(task, instances, command=TORCHRUN):
    fill_size(task, instances)
    task.get_by_label("Image", exact=True).fill("lab/torch:1")
    task.get_by_label("Code directory").select_option("example")
    task.get_by_label("Example", exact=True).select_option("ddp")
    task.get_by_label("Start command").first.fill(command)


def review_and_submit(page, *previewed):
    press(page, "Review")
    job_id = page.locator("[name=job_id]").input_value()
    for name in previewed:
        expect(page.locator("summary", has_text=f"{job_id}-1-{name}")).to_be_visible()
    page.get_by_role("button", name="Submit").click()
    assert job_id_of(page) == job_id
    return job_id


def test_two_instances_train_as_user_1000_and_leave_only_their_log(
    console, page, pool_a, cluster_a, eventually
):
    page.goto("/jobs/new/")
    page.locator("#id_name").fill("7b-run")
    page.get_by_label("Pool", exact=True).select_option(pool_a)
    expect(page.locator("#summary")).to_contain_text(pool_a)
    # The job outlasts its training until the test has seen the loss, so that can only have streamed in.
    command = f'set -e\necho "user $(id -u)"\n{TORCHRUN}\nuntil [ -e /tmp/seen ]; do sleep 0.2; done'
    fill_task(page.locator(".task"), 2, command)
    job_id = review_and_submit(page, "master-0", "worker-0")

    expect(page.get_by_text(re.compile(r"step=40 loss=\d"))).to_be_visible(timeout=TRAINING_MS)
    expect(page.locator("#status .lamp")).to_have_text("Running")
    expect(page.locator("#events")).to_contain_text("Started")
    for instance in console.job(job_id)["instances"]:
        cluster_a.kubectl("exec", instance["name"], "--", "touch", "/tmp/seen")
    expect(page.locator("#status .lamp")).to_have_text("Succeeded")
    eventually(lambda: not cluster_a.leftovers(job_id))

    page.reload()
    expect(page.get_by_text(re.compile(r"step=40 loss=\d"))).to_be_visible()
    expect(page.get_by_text("sha256:").first).to_be_visible()
    log = console.final_logs(job_id)
    assert log.count("user 1000") == log.count("all-reduce of 1..2 gives 3") == 2
    losses = [float(loss) for loss in re.findall(r"loss=([\d.]+)", log)]
    assert losses[-1] < losses[0]


@pytest.mark.slow
def test_one_model_trains_over_two_clusters(console, page, pool_a, pool_b):
    federation = console.post("federations/", {"name": f"with-{pool_a}", "pools": [pool_a, pool_b]})["name"]
    page.goto(f"/jobs/new/?pool={pool_a}")
    page.locator("#id_name").fill("跨资源池")
    page.get_by_label("Cross-pool training").check()
    expect(page.get_by_label("Federation", exact=True)).to_have_value(federation)
    fill_task(page.locator(".task"), 2)
    press(page, "Add a task in another pool")
    second = page.get_by_role("region", name="Task 2")
    expect(second.get_by_label("Pool", exact=True)).to_have_value(pool_b)
    expect(second.get_by_label("Start command").first).to_have_value(TORCHRUN)
    fill_size(second, 1)
    job_id = review_and_submit(page, "master-0", "worker-0", "worker-1")

    expect(page.locator("#status .lamp")).to_have_text(re.compile("Succeeded|Failed"), timeout=TRAINING_MS)
    assert console.job(job_id)["state"] == "succeeded", console.logs(job_id)
    expect(page.locator("#instances tbody tr")).to_contain_text([pool_a, pool_a, pool_b])
    assert console.final_logs(job_id).count("all-reduce of 1..3 gives 6") == 3
    console.api.delete(f"federations/{federation}/")


@pytest.mark.slow
def test_the_check_ups_test_job_lists_the_pools_storage(console, pool_a, node_disk):
    (node_disk.path / "weights.bin").touch()
    storage = {"name": "disk", "type": "host", "path": node_disk.host_path, "workspaces": ["default"]}
    console.post(f"pools/{pool_a}/storage/", storage)
    with closing(console.session()) as pages:
        fields = {"image": "lab/busybox:1", "csrfmiddlewaretoken": pages.cookies["csrftoken"]}
        started = pages.post(f"/pools/{pool_a}/test-job/", data=fields, follow_redirects=False)
    job_id = started.headers["Location"].split("/")[-2]
    console.wait(job_id, "succeeded")
    assert console.final_logs(job_id).endswith("/mnt/disk:\nweights.bin\nThe pool works.\n")


@pytest.mark.slow
def test_the_mpi_example_is_spread_over_two_clusters(console, page, federation):
    first_pool, second_pool = federation["pools"]
    page.goto("/jobs/new/?example=mpi-allreduce")
    page.get_by_label("Pool", exact=True).select_option(first_pool)
    expect(page.locator("#summary")).to_contain_text(first_pool)
    page.get_by_label("Cross-pool training").check()
    expect(page.get_by_label("Federation", exact=True)).to_have_value(federation["name"])
    expect(page.locator(".given-variables")).to_contain_text("$TRAINSHED_SUBNET")
    fill_size(page.locator(".task"), 2)
    page.get_by_label("Image", exact=True).fill("lab/hpc:1")
    press(page, "Add a task in another pool")
    second = page.get_by_role("region", name="Task 2")
    expect(second).to_contain_text("This task has only Workers")
    fill_size(second, 1)
    expect(page.locator("#summary")).to_contain_text(second_pool)
    job_id = review_and_submit(page, "launcher", "worker-0", "worker-1")

    expect(page.locator("#status .lamp")).to_have_text(re.compile("Succeeded|Failed"), timeout=TRAINING_MS)
    assert "all-reduce of 1..3 gives 6" in console.final_logs(job_id)
    expect(page.locator("#instances tbody tr")).to_contain_text([first_pool, first_pool, second_pool])
