"""Two teams in one pool on real Kubernetes, each with its namespace and its folder on one volume."""

import secrets
from contextlib import closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.files.runs import write_files
from tests.jobs.lifecycle.runs import FOREVER, Run, task
from tests.jobs.web.terminal import Terminal


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Its own: on the shared one, the wizard would then open in a team's workspace."""
    with closing(Console(tmp_path_factory.mktemp("console"))) as own:
        yield own.start()


@pytest.fixture(scope="module")
def new_team(console, cluster_a, pool_a, node_disk):
    """Makes a team as an admin does, with the manifest from the page and a claim on the shared volume."""
    node_disk.path.chmod(0o755)
    console.post(
        f"pools/{pool_a}/storage/", {"name": "disk", "type": "pvc", "claim": "nas", "workspaces": []}
    )
    pages, teams = console.session(), []

    def make():
        name, size = f"team-{secrets.token_hex(4)}", {"storage": "1Gi"}
        console.post("workspaces/", {"name": name})
        fields = {"workspace": name, "namespace": name, "folder": f"teams/{name}"}
        assert "RBAC manifest" in console.api.post(f"pools/{pool_a}/grants/", json=fields).text
        manifest = pages.get(
            "/pools/-/rbac/", params={"pool": pool_a, "namespace": name, "download": ""}
        ).text
        cluster = cluster_a.beside(name)
        cluster.kubectl("apply", "-f", "-", input=manifest)
        teams.append(SimpleNamespace(name=name, cluster=cluster, manifest=manifest))
        common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = common | {"capacity": size, "hostPath": {"path": node_disk.host_path}}
        claim = common | {"volumeName": name, "resources": {"requests": size}}
        cluster.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "nas"}, "spec": claim},
        )
        eventually(lambda: cluster.get("serviceaccount", "default"))
        eventually(lambda: console.api.post(f"pools/{pool_a}/grants/", json=fields).is_success)
        granted = {"workspaces": [team.name for team in teams]}
        console.api.patch(f"pools/{pool_a}/storage/disk/", json=granted).raise_for_status()
        teams[-1].folder = node_disk.path / "teams" / name
        teams[-1].run = lambda *arguments, **more: Run(
            console, task(pool_a, *arguments, **more), workspace=name
        )
        return teams[-1]

    yield make
    pages.close()
    for team in teams:
        team.cluster.kubectl("delete", "--wait=false", "--ignore-not-found", "-f", "-", input=team.manifest)
        team.cluster.kubectl("delete", "persistentvolume", team.name, "--wait=false")


@pytest.fixture(scope="module")
def vision(new_team):
    return new_team()


@pytest.fixture(scope="module")
def speech(new_team):
    return new_team()


def disk(path, sub_path="", **fields):
    return {"storage": "disk", "path": path, "sub_path": sub_path, **fields}


def test_two_teams_run_side_by_side_and_a_link_leads_neither_to_the_others_files(
    console, pool_a, cluster_a, vision, speech
):
    writes = 'echo private >/mnt/notes/secret && echo model >"$OUTPUT_DIR/model" && ' + FOREVER
    theirs = speech.run(
        writes, mounts=[disk("/mnt/notes", "notes")], output={"storage": "disk", "path": "runs"}
    )
    plants = f"ln -s ../{speech.name}/notes /own/link && mkdir /own/code && echo mine >/own/code/file"
    planted = vision.run(plants, mounts=[disk("/own")])
    theirs.prints("up")
    planted.wait("succeeded")
    assert (speech.folder / "runs" / theirs.id / "model").read_text() == "model\n"
    assert (vision.folder / "link/secret").read_text() == "private\n"  # On the node, the link works.
    assert len(speech.cluster.list("pods", f"trainshed/job={theirs.id}")) == 1
    assert cluster_a.leftovers(theirs.id) == vision.cluster.leftovers(theirs.id) == []

    reads = "cat /mnt/link/secret /own/link/secret file /mnt/code/file; touch /mnt/code/new || echo read-only"
    mounts = [disk("/mnt/link", "link"), disk("/own"), disk("/mnt/code", "code", read_only=True)]
    follows = vision.run(reads, mounts=mounts, code={"source": "volume", "storage": "disk", "path": "code"})
    copies = vision.run("cat secret", code={"source": "volume", "storage": "disk", "path": "link"})
    # The job goes on, and is cleaned up, though its grant is withdrawn.
    console.api.delete(f"pools/{pool_a}/grants/{speech.name}/").raise_for_status()
    theirs.ask("stop")

    log = follows.logs()
    assert "private" not in log and log.count("mine") == 2 and "read-only" in log
    assert "has no folder “link”" in copies.wait("failed")["reason"]
    assert theirs.released()["state"] == "stopped"
    eventually(lambda: not speech.cluster.leftovers(theirs.id))


@pytest.mark.slow
def test_a_link_in_the_place_of_the_folder_fails_the_job(console, pool_a, new_team):
    team = new_team()
    write_files(team.folder.parent, {"other/secret": b"private"})
    team.folder.symlink_to("other")
    job = team.run("cat /own/secret", mounts=[disk("/own")])
    assert "is a symbolic link" in job.wait("failed")["reason"]
    # With the whole volume, the kubelet does follow that link.
    console.api.patch(f"pools/{pool_a}/grants/{team.name}/", json={"folder": ""}).raise_for_status()
    assert "private" in team.run("cat /own/secret", mounts=[disk("/own", f"teams/{team.name}")]).logs()


@pytest.mark.slow
def test_a_pull_secret_is_copied_to_a_teams_namespace_and_removed_again(console, pool_a, cluster_a, vision):
    for password in ("first", "second"):
        login = {"name": "hub", "registry": "hub.invalid", "username": "robot", "password": password}
        console.post(f"pools/{pool_a}/pull-secrets/", login)
        eventually(
            lambda: vision.cluster.get("secret", "hub")["data"] == cluster_a.get("secret", "hub")["data"]
        )
    console.api.delete(f"pools/{pool_a}/pull-secrets/hub/").raise_for_status()
    eventually(lambda: vision.cluster.get("secret", "hub") is None)


@pytest.mark.slow
def test_mpi_stacks_usage_and_events_work_in_a_teams_namespace(console, pool_a, vision):
    command = "mpirun python3 -c 'import time; print(\"up\", flush=True); time.sleep(600)'"
    job = Run(
        console,
        task(pool_a, command, 2, image="lab/hpc:1"),
        kind="mpi",
        workspace=vision.name,
        node_test=True,
    )
    job.prints("up", times=2)
    assert "passed their test" in str(job.timeline())
    eventually(lambda: "<module>" in str(job.ask("stacks")))
    usage = f"jobs/{job.id}/usage/"
    eventually(lambda: any(each["samples"] for each in console.api.get(usage).json()["instances"]))
    with Terminal(console, job.id) as terminal:
        assert terminal.answer("$(hostname)") == job.instance(0)["name"]
    assert any(each["source"] == "kubernetes" for each in job.rows("events"))
    checks = console.api.get(f"pools/{pool_a}/checkup/").json()
    assert {each["result"] for each in checks if vision.name in each["topic"]} == {"ok"}
    job.ask("stop")
    job.released()
    eventually(lambda: not vision.cluster.leftovers(job.id))


@pytest.mark.slow
def test_a_broken_namespace_holds_up_only_its_own_team(console, pool_a, new_team, vision):
    team = new_team()
    job = team.run(FOREVER)
    job.prints("up")
    team.cluster.kubectl("delete", "rolebinding", f"trainshed:{pool_a}")
    job.says(f"has no rights in the namespace {team.name}")
    waiting = team.run("echo done")
    waiting.says(f"has no rights in the namespace {team.name}")
    vision.run("true").wait("succeeded")
    assert console.api.get(f"pools/{pool_a}/").json()["reachable"]

    team.cluster.kubectl("apply", "-f", "-", input=team.manifest)
    assert "done" in waiting.logs()
    job.says("Every instance is running.")
    team.cluster.kubectl("delete", "namespace", team.name, "--wait=false")
    assert "was deleted from the cluster" in job.released()["reason"]
    eventually(lambda: not team.cluster.get("namespace", team.name), timeout=120)
    team.run("true").says(f"The namespace {team.name} does not exist.")


@pytest.mark.slow
def test_an_admin_follows_the_form_to_the_manifest_and_saves_the_grant(console, pool_a, cluster_a, page):
    name = f"team-{secrets.token_hex(4)}"
    console.post("workspaces/", {"name": name})
    page.goto(f"/pools/{pool_a}/access/-/new/")
    page.get_by_label("Workspace").select_option(label=name)
    page.get_by_label("Namespace").fill(f" {name.upper()}")
    page.get_by_label("Folder").fill(f"/teams/{name}/")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#form")).to_contain_text(f"The namespace {name} does not exist, or")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="RBAC manifest").click()
    with opened.value.expect_download() as download:
        opened.value.get_by_role("button", name="Download").click()
    cluster, manifest = cluster_a.beside(name), str(download.value.path())
    cluster.kubectl("apply", "-f", manifest)
    try:
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("row").filter(has_text=name)).to_contain_text(f"teams/{name}")
        assert console.api.get(f"pools/{pool_a}/grants/{name}/").json()["namespace"] == name
    finally:
        cluster.kubectl("delete", "--wait=false", "-f", manifest)
