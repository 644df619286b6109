"""Follows docs/tutorial.md in Chromium, on a real cluster. With PICTURES=1 it retakes the pictures too."""

import re
import secrets

import pytest
from playwright.sync_api import expect

from tests.docs.reader import RETAKE_PICTURES, Reader
from tests.harness.waiting import eventually

IMAGE = "lab/torch:1"  # The example's public image cannot be pulled here.


@pytest.fixture
def namespace(cluster_a, node_disk):
    """The name of a namespace that the reader will create, with a volume that waits for their claim."""
    name = "training" if RETAKE_PICTURES else f"tutorial-{secrets.token_hex(4)}"
    volume = {
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": node_disk.host_path},
        "claimRef": {"namespace": name, "name": "checkpoints"},
    }
    eventually(lambda: not cluster_a.get("namespace", name) and not cluster_a.get("pv", name))
    cluster_a.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}
    )
    yield name
    role = f"trainshed-{name}"
    objects = [f"namespace/{name}", f"pv/{name}", f"clusterrole/{role}", f"clusterrolebinding/{role}"]
    cluster_a.kubectl("delete", "--ignore-not-found", "--wait=false", *objects)
    for pod in cluster_a.kubectl("get", "pods", "--namespace", name, "-o", "name").split():
        patch = ["--type=merge", "-p", '{"metadata": {"finalizers": null}}']  # Their console is gone.
        cluster_a.kubectl("patch", "--namespace", name, pod, *patch, check=False)


@pytest.mark.slow
@pytest.mark.timeout(1200)  # It takes three times as long on a busy machine.
def test_the_tutorial_works_as_written(namespace, start_console, open_page, tmp_path):
    console = start_console()
    page = open_page(console, signed_in=False, viewport={"width": 1400, "height": 640})
    reader = Reader(console, page, tmp_path, namespace)

    sign_in(reader)
    run_the_local_example(reader)
    connect_the_cluster(reader)
    add_storage(reader)
    train(reader)
    saved_step = crash_the_worker(reader)
    resume_and_stop(reader, saved_step)
    list_the_jobs(reader)
    clean_up(reader)

    assert (reader.commands, reader.pictures) == ([], [])


def sign_in(reader):
    page = reader.page
    assert reader.next_commands() == "make run"  # It installs, then runs `trainshed up` as the fixture has.
    page.goto("/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(reader.console.password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("link", name="Start from an example")).to_be_visible()
    reader.picture("overview", sidebar=True)


def run_the_local_example(reader):
    reader.follow("Start from an example")
    reader.press("Review")
    submit(reader)
    expect_state(reader, "Succeeded")
    expect(reader.page.locator("#curves")).to_contain_text("loss")


def connect_the_cluster(reader):
    page = reader.page
    reader.follow("Pools")
    reader.follow("New pool")
    with page.expect_popup() as opened:
        reader.follow("make a kubeconfig with just the rights that a pool needs")
    rbac_page = opened.value
    rbac_page.get_by_label(reader.label("Namespace")).fill(reader.namespace)
    commands = reader.next_commands()
    expect(rbac_page.locator("#commands")).to_contain_text(commands)
    with rbac_page.expect_download() as download:
        rbac_page.get_by_role("button", name=reader.label("Download")).click()
    download.value.save_as(reader.folder / download.value.suggested_filename)
    rbac_page.close()
    reader.run(commands)

    reader.field("Name").fill("my-cluster")
    reader.field("Upload a kubeconfig").set_input_files(reader.folder / "trainshed.kubeconfig")
    reader.field("Profile").select_option("cpu")
    reader.press("Connect and add")
    expect(page.locator("#checkup")).to_contain_text("The account may run jobs")
    expect(page.locator("#checkup .check-error")).to_have_count(0)
    reader.picture("check-up")


def add_storage(reader):
    reader.run(reader.next_commands())
    reader.follow("Storage")
    reader.follow("New storage")
    reader.field("Name").fill("checkpoints")
    reader.field("Claim").fill("checkpoints")
    reader.page.get_by_role("checkbox", name="default").check()
    reader.press("Save")
    reader.page.wait_for_url("**/storage/")


def train(reader):
    page = reader.page
    reader.follow("New job")
    page.wait_for_url("**/jobs/new/")
    reader.press("Start from an example")
    reader.follow("PyTorch DDP")
    page.wait_for_url("**example=ddp")
    reader.field("Image").fill(IMAGE)
    reader.field("Start command").fill(reader.next_commands())
    page.get_by_text(reader.label("Data and results")).click()
    reader.field("Output storage").select_option("checkpoints")
    reader.press("Review")
    expect(page.locator("#review-title")).to_be_visible()
    reader.picture("review")

    job_id = submit(reader)
    reader.console.wait(job_id, "running")
    eventually(lambda: "saved step 200 " in reader.console.logs(job_id), timeout=300)
    expect(page.locator("#log")).to_contain_text("step=")
    expect(page.locator("#curves")).to_contain_text("accuracy")
    reader.picture("running")


def crash_the_worker(reader):
    """Returns the step of the last checkpoint that the log reports."""
    page = reader.page
    worker = page.locator("#instances tr", has_text="worker")
    worker.get_by_role("link", name=reader.label("Enter container")).click()
    expect(page.locator("#terminal-state")).to_have_text("Connected")
    page.keyboard.type(reader.next_commands() + "\n")
    expect(page.locator("#terminal-state")).not_to_have_text("Connected")  # The container has ended.
    reader.follow("Back to the job")

    expect_state(reader, "Failed")
    expect(page.locator("#diagnosis-title")).to_contain_text(re.compile("rank 1.*segmentation", re.I | re.S))
    reader.picture("failed")
    return int(re.findall(r"saved step (\d+)", reader.console.final_logs(shown_job(page)))[-1])


def resume_and_stop(reader, saved_step):
    page, console = reader.page, reader.console
    reader.follow("Continue from this job")
    reader.press("Review")
    job_id = submit(reader)
    console.wait(job_id, "running")
    eventually(lambda: "saved step" in console.logs(job_id))

    reader.press("Stop")
    reader.confirm()
    expect_state(reader, "Stopped")
    assert int(re.search(r"rank 1 resumes from step (\d+)", console.final_logs(job_id))[1]) >= saved_step
    curve = console.api.get(f"jobs/{job_id}/curves/", params={"name": "loss"}).json()["curves"][0]
    assert len({series["job"] for series in curve["series"]}) == 2

    expect(page.locator("#log .log-row").first).to_be_attached()
    page.locator("#log").get_by_role("button", name="first line").click()
    expect(page.locator("#log").get_by_text("rank 1 resumes from step")).to_be_in_viewport()
    expect(page.locator("#curves")).to_contain_text("accuracy")
    reader.picture("resumed")


def list_the_jobs(reader):
    rows = reader.run(reader.next_commands()).splitlines()
    assert [row.split()[1] for row in rows[-3:]] == ["stopped", "failed", "succeeded"]


def clean_up(reader):
    page = reader.page
    eventually(lambda: not reader.run(f"kubectl get pods --namespace {reader.namespace} -o name"))

    def delete_the_pool():  # It is refused until the job's resources are released.
        page.goto("/pools/my-cluster/")
        reader.follow("Settings")
        reader.press("Delete pool")
        with page.expect_navigation():
            reader.confirm()
        return reader.console.api.get("pools/my-cluster/").status_code == 404

    eventually(delete_the_pool)
    reader.run(reader.next_commands())


def submit(reader):
    """Returns the new job's ID. On a busy machine a check may time out, and the button is "Submit anyway"."""
    reader.page.get_by_role("button", name=reader.label("Submit")).click()
    expect(reader.page.locator("#status")).to_be_visible()
    return shown_job(reader.page)


def shown_job(page):
    return re.search(r"/jobs/(\w+)/", page.url)[1]


def expect_state(reader, state):
    expect(reader.page.locator("#status .lamp").first).to_have_text(reader.label(state))
