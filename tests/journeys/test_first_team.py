"""An admin's way from an empty console to a team that runs jobs, in a browser, on a real cluster."""

import re

from playwright.sync_api import expect

from tests.journeys.steps import follow, press, sign_in, submit

PASSWORD = "correct horse battery"


def add_team(page):
    follow(page, "Workspaces")
    follow(page, "New workspace")
    page.get_by_label("Name").fill("vision")
    press(page, "Create workspace")
    follow(page, "Users")
    follow(page, "Add a user")
    page.get_by_label("Username").fill("member")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Workspace", exact=True).select_option(label="vision")
    press(page, "Add user")


def add_pool(page, kubeconfig):
    follow(page, "Pools")
    follow(page, "New pool")
    page.get_by_label("Name", exact=True).fill("gpus")
    file = {"name": "config", "mimeType": "application/yaml", "buffer": kubeconfig.encode()}
    page.get_by_label("Upload a kubeconfig").set_input_files(file)
    page.get_by_label("vision").check()
    press(page, "Connect and add")
    expect(page.locator("#checkup")).to_contain_text(
        re.compile("Jobs can run|Everything that was checked works")
    )

    follow(page, "Flavors")
    follow(page, "New flavor")
    for label, value in {"Name": "one-card", "CPU": "0.05", "Memory": "64Mi"}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.locator("#id_accelerators").fill("1")
    press(page, "Save")
    expect(page.locator("#flavors")).to_contain_text("one-card")


def test_an_admin_goes_from_nothing_to_a_team_whose_member_runs_a_job(
    start_console, open_page, new_cluster, eventually
):
    console, cluster = start_console(), new_cluster()
    admin = open_page(console, signed_in=False)
    sign_in(admin, "admin", console.password)
    add_team(admin)
    add_pool(admin, cluster.kubeconfig)

    member = open_page(console, signed_in=False)
    sign_in(member, "member", PASSWORD)
    follow(member, "New job")
    expect(member.get_by_label("Pool", exact=True).locator("option")).to_contain_text(["gpus"])
    member.locator("#id_name").fill("first job")
    member.locator('[name="tasks.0.flavor"]').select_option("one-card")
    member.get_by_label("Image", exact=True).fill("lab/busybox:1")
    member.get_by_label("Start command").first.fill("echo sum=$((40 + 2)); sleep 600")
    press(member, "Review")
    job_id = submit(member)
    console.wait(job_id, "running")
    expect(member.get_by_text("sum=42")).to_be_visible()
    [pod] = cluster.list("pods")
    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"

    follow(admin, "Capacity")
    expect(admin.get_by_role("link", name="first job").first).to_be_visible()
    press(member, "Stop")
    member.get_by_role("dialog").get_by_role("button").filter(has_not_text="Cancel").click()
    job = console.wait(job_id, "stopped")
    assert (job["owner"], job["workspace"]) == ("member", "vision")
    eventually(lambda: cluster.leftovers() == [])
    actions = {(entry["user"], entry["action"]) for entry in console.api.get("audit/").json()["results"]}
    assert {("admin", "pool.create"), ("admin", "user.create"), ("member", "job.submit")} <= actions
