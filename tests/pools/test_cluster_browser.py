"""The admin's pages in Chromium, against a real cluster."""

import re

from playwright.sync_api import expect

from tests.factories import PASSWORD


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()


def fill(page, **values):
    for name, value in values.items():
        page.locator(f"[name={name}]").fill(value)


def test_an_admin_goes_from_nothing_to_a_team_whose_member_runs_a_job(
    console, page, open_page, new_cluster, s3, eventually
):
    cluster = new_cluster()
    name, team, person = cluster.namespace, f"{cluster.namespace}-team", f"{cluster.namespace}-member"
    page.goto("/pools/")
    follow(page, "New pool")
    file = {"name": "config", "mimeType": "text/plain", "buffer": cluster.kubeconfig.encode()}
    page.get_by_label("Upload a kubeconfig").set_input_files(file)
    fill(page, name="two words")
    press(page, "Connect and add")
    expect(page.locator("#id_name_error")).to_be_visible()
    fill(page, name=name)  # The file is still chosen.
    press(page, "Connect and add")
    expect(page.locator("#checkup")).to_contain_text("The account may run jobs")

    follow(page, "Flavors")
    expect(page.locator("#suggested")).to_contain_text("8 GPUs")
    follow(page, "New flavor")
    fill(page, name="one-card", accelerators="1", cpu="0.05", memory="64Mi")
    press(page, "Save")
    expect(page.locator("#flavors")).to_contain_text("1 GPU · 0.05 CPU · 64 MiB")

    page.goto("/workspaces/-/new/")
    fill(page, name=team)
    page.locator("[name=name]").press("Enter")
    page.wait_for_url(f"**/workspaces/{team}/")
    page.goto("/users/new/")
    fill(page, username=person, password=PASSWORD)
    page.locator("[name=workspace]").select_option(label=team)
    with page.expect_navigation():
        page.locator("[name=password]").press("Enter")
    page.goto(f"/pools/{name}/access/")
    follow(page, "Grant to a workspace")
    page.locator("[name=workspace]").select_option(label=team)
    fill(page, card_quota="2")
    press(page, "Save")
    follow(page, "Storage")
    follow(page, "New storage")
    expect(page.get_by_label("Secret key")).to_be_hidden()
    page.get_by_label("S3-compatible bucket").check()
    fill(page, name="data", bucket=s3.bucket, endpoint=s3.endpoint, access_key=s3.key, secret_key=s3.secret)
    page.get_by_label(team).check()
    press(page, "Save")
    expect(page.get_by_text(f"s3://{s3.bucket}/")).to_be_visible()
    follow(page, "Capacity")

    s3.client.put_object(Bucket=s3.bucket, Key="<b>实验 1/notes.txt", Body=b"")
    wizard = open_page(console, person, PASSWORD)
    wizard.goto(f"/jobs/new/?pool={name}")
    wizard.get_by_text("Data and results").click()
    wizard.locator("[name$=log_path] ~ [data-browse]").click()
    press(wizard, f"s3://{s3.bucket}/")
    press(wizard, "<b>实验 1/")
    expect(wizard.get_by_role("dialog")).to_contain_text("notes.txt")
    wizard.get_by_label("New folder inside").fill("logs")
    press(wizard, "Use this folder")
    expect(wizard.locator("[name$=log_path]")).to_have_value(f"s3://{s3.bucket}/<b>实验 1/logs/")
    fill(wizard, name="first")
    wizard.get_by_label("Size of an instance").select_option("one-card")
    wizard.locator("input[name$=image]").fill("lab/busybox:1")
    wizard.get_by_label("Start command").fill(
        "echo ran as $(id -u); until [ -e /tmp/go ]; do sleep 0.2; done"
    )
    press(wizard, "Review")
    wizard.get_by_role("button", name=re.compile("^Submit")).click()
    expect(wizard.get_by_text("ran as 1000")).to_be_visible()

    holder = page.locator(".holders").get_by_role("link", name=f"{team} / {person}")
    expect(holder).to_be_visible()  # The admin's page was not reloaded.
    assert "Jobs are running" in console.api.delete(f"pools/{name}/").text
    names = (pod["metadata"]["name"] for pod in cluster.list("pods"))  # The check-up's may still be there.
    own = next(name for name in names if name.startswith("first-"))
    cluster.kubectl("exec", own, "--", "touch", "/tmp/go", check=False)
    expect(wizard.locator("#status .lamp-succeeded")).to_be_visible()
    expect(holder).to_be_hidden()
    eventually(lambda: console.api.delete(f"pools/{name}/").status_code == 204, interval=0.5)


def test_a_pools_page_follows_other_tenants_and_an_outage(page, new_cluster, new_pool, tcp_proxy):
    cluster = new_cluster()
    proxy = tcp_proxy(*cluster.address)
    name = new_pool(cluster, kubeconfig=cluster.kubeconfig_through(proxy), profile="ppu")
    page.goto(f"/pools/{name}/")
    state = page.locator("#pool-state")
    expect(state).to_have_text("Ready")
    proxy.cut()
    expect(state).to_have_text("Unreachable")
    expect(page.get_by_text("These are its nodes as last seen.")).to_be_visible()
    proxy.restore()
    expect(state).to_have_text("Ready")

    container = {"name": "c", "image": "lab/busybox:1", "command": ["sleep", "600"]}
    container["resources"] = {"limits": {"alibabacloud.com/ppu": 1}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [container]}}
    )
    expect(page.get_by_text("Not started by Trainshed").first).to_be_visible()
