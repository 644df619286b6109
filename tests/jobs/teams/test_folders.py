"""Grants that name a folder: what pods mount, what pre-flight says, and what the pages show."""

import pytest

from jobs.files.output import outputs_of
from jobs.submission import actions, preflight
from pools import buckets, exposure
from pools.models import Pool, Profile
from tests.factories import make_admin
from tests.harness.simulation import task

STORAGE = {
    "pvc": {"claim": "nas"},
    "nfs": {"server": "nas.invalid", "path": "/export"},
    "host": {"path": "/srv"},
    "bucket": {"bucket": "shared", "endpoint": "https://s3.invalid", "claim": "nas"},
}


@pytest.fixture
def offer(sim, gpu):
    sim.server.add("persistentvolumeclaims", {"metadata": {"name": "nas"}}, "default")

    def add(kind="host", name="data", **fields):
        storage = gpu.storage.create(name=name, type=kind, **STORAGE[kind] | fields)
        storage.workspaces.set(gpu.workspaces.all())

    return add


def spec(continues="", **fields):
    return {"name": "job", "kind": "pytorch", "continues": continues, "tasks": [task(**fields)]}


def mount(path, sub_path="", **fields):
    return {"storage": "data", "path": path, "sub_path": sub_path, **fields}


def started_pod(sim, **fields):
    job = sim.submit(task(**fields))
    sim.run()
    return job, sim.pods(job)[0]["spec"]


def sub_paths(pod):
    """By container: what it mounts of any storage."""
    return {
        each["name"]: {m.get("subPath") for m in each["volumeMounts"] if m["name"].startswith("storage-")}
        for each in (*pod["initContainers"], *pod["containers"])
    }


@pytest.mark.parametrize("typed", ["teams/视觉 A", " /teams//视觉 A/ ", "./teams / 视觉 A/."])
def test_a_folder_is_tidied(grant, typed):
    assert grant(folder=typed).json()["folder"] == "teams/视觉 A"


@pytest.mark.parametrize("typed", ["..", "a/../b", "a/ .. ", "a\\b", "a\nb", "a\0", "长" * 90, "a/" * 101])
def test_a_bad_folder_is_refused(grant, gpu, typed):
    assert grant(folder=typed).status_code == 400
    assert gpu.grants.get().folder == ""


@pytest.mark.parametrize("kind", STORAGE)
def test_no_container_of_the_jobs_image_mounts_anything_but_the_folder(sim, grant, offer, kind, monkeypatch):
    monkeypatch.setattr(buckets.Bucket, "is_empty", lambda _bucket, key: not key.startswith("teams/vision/"))
    offer(kind)
    grant(folder="teams/vision")
    job, pod = started_pod(
        sim,
        code={"source": "volume", "storage": "data", "path": "code"},
        mounts=[mount("/all"), mount("/mnt/in", "sets/a", read_only=True), mount("/mnt/out", "scratch")],
        output={"storage": "data", "path": "runs"},
    )
    assert list(sub_paths(pod).values()) == [{"teams/vision"}] * 3
    [main] = pod["containers"]
    assert {"name": "OUTPUT_DIR", "value": f"/all/runs/{job.pk}"} in main["env"]
    assert [
        each["mountPath"] for each in main["volumeMounts"] if each.get("subPath") and "readOnly" in each
    ] == ["/job/storage/ro/data"]
    resolved = job.last_resolved()
    assert resolved.pools["gpu"].folder == "teams/vision"
    assert f"/teams/vision/runs/{job.pk}" in outputs_of(job, resolved)[0].location


def test_only_the_tools_image_sees_the_whole_volume_and_cannot_write(sim, grant, offer):
    offer()
    grant(folder="vision")
    Pool.objects.update(tools_image="tools:1")
    _job, pod = started_pod(sim, output={"storage": "data", "path": "runs"})
    assert [name for name, paths in sub_paths(pod).items() if paths != {"vision"}] == ["folder-check"]
    check = pod["initContainers"][0]
    assert (check["name"], check["image"], check["volumeMounts"][0]["readOnly"]) == (
        "folder-check",
        "tools:1",
        True,
    )


def test_common_storage_is_mounted_as_without_a_folder(sim, grant, offer):
    offer(common=True, read_only=True)
    grant(folder="vision")
    _job, pod = started_pod(sim, mounts=[mount("/data", "imagenet")])
    assert sub_paths(pod)[pod["containers"][0]["name"]] == {"imagenet"}


@pytest.mark.parametrize(
    ("mounts", "said"),
    [
        ([mount("/data", "a")], "only below /mnt"),
        ([mount("/mnt", "a")], "only below /mnt"),
        ([mount("/mnt/a", "a"), mount("/mnt")], "inside or around /mnt."),
        ([mount("/mnt/a", "a"), mount("/mnt/a/b")], "inside or around /mnt/a/b."),
        ([mount("/mnt/a", "a"), mount("/job/storage")], "itself needs /job/storage"),
        ([mount("/mnt/a", "../speech")], "may not contain “..”"),
    ],
)
def test_a_mount_that_cannot_be_confined_is_refused(sim, grant, offer, mounts, said):
    offer()
    grant(folder="vision")
    [error] = preflight.check(sim.user, spec(mounts=mounts)).errors
    assert said in error.message


def test_bucket_addresses_must_lie_in_the_folder(sim, gpu, grant, offer, client):
    offer("bucket")
    grant(folder="vision")
    assert buckets.locate("S3://shared//vision", gpu, sim.workspace).prefix == "vision/"
    for address in ("s3://shared", "s3://shared/speech/", "s3://shared/vision-2/"):
        for field in ({"code": {"source": "bucket", "address": address}}, {"log_path": address}):
            Pool.objects.update(tools_image="tools:1")
            [error] = preflight.check(sim.user, spec(**field)).errors
            assert "may use only s3://shared/vision/" in error.message
    client.force_login(sim.user)
    asked = {"workspace": "default", "pool": "gpu"}
    assert 'data-open="s3://shared/vision/"' in client.get("/pools/-/browse/", asked).text
    assert "may use only" in client.get("/pools/-/browse/", asked | {"address": "s3://shared"}).text
    # A job that started before goes on copying its log.
    assert buckets.locate("s3://shared/logs", gpu, sim.workspace, granted_folder="").prefix == "logs/"


def test_earlier_output_stays_where_it_is_and_jobs_that_need_it_say_so(sim, grant, offer):
    offer()
    output = {"storage": "data", "path": "runs"}
    ended = sim.submit(task(output=output))
    retried = sim.submit(task(output=output), retries={"limit": 1, "backoff_seconds": 0})
    sim.run()
    grant(folder="vision")
    actions.stop(sim.user, ended)
    sim.server.delete(sim.pods(retried)[0])
    sim.run(30)

    assert outputs_of(ended, ended.last_resolved())[0].location.startswith(f"/srv/runs/{ended.pk}")
    said = "is still in /runs/{0}, but the job now sees /vision/runs/{0}."
    assert any(said.format(retried.pk) in each.reason for each in retried.events.all())
    warnings = preflight.check(sim.user, spec(ended.pk, output=output)).warnings
    assert any(said.format(ended.pk) in each.message for each in warnings)


@pytest.mark.parametrize(
    ("folder", "exposed"), [("", True), ("teams", True), ("teams/vision/sub", True), ("teams/vision2", False)]
)
def test_an_admin_is_told_who_can_reach_a_teams_files(
    sim, gpu, grant, speech, offer, client, folder, exposed
):
    offer()
    grant(folder="teams/vision", namespace="vision")
    grant("speech", folder=folder)
    client.force_login(make_admin("another"))
    assert ("on “data” can be reached by speech." in client.get("/pools/gpu/access/").text) == exposed
    client.force_login(sim.user)
    assert "speech" not in client.get("/pools/gpu/access/").text


def test_common_storage_and_other_pools_count_as_ways_in(sim, gpu, grant, speech, offer):
    offer()
    offer(name="sets", path="/srv/public", common=True)
    grant(folder="vision", namespace="vision")
    grant("speech", folder="speech")
    ours = gpu.grants.get(workspace=sim.workspace).pk
    assert exposure.of_grants(gpu)[ours] == []
    other = sim.add_pool("other", workspaces=[speech.workspace], namespace="vision")
    other.storage.create(name="all", type="host", path="/srv/", common=True).workspaces.add(speech.workspace)
    assert exposure.of_grants(gpu)[ours] == [
        "It shares its namespace with speech.",
        "Its files on “data” can be reached by speech.",
    ]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"privileged": True}, "is privileged"),
        ({"host_network": True}, "any pod can reach their ports"),
        ({"capabilities": ["IPC_LOCK", "CAP_SYS_ADMIN"]}, "With SYS_ADMIN from"),
    ],
)
def test_the_access_tab_says_when_a_profile_undoes_isolation(gpu, client, settings, said):
    client.force_login(make_admin())
    assert "do not fully isolate" not in client.get("/pools/gpu/access/").text
    Pool.objects.filter(pk=gpu.pk).update(profile=Profile.objects.create(name="open", data=settings))
    assert said in client.get("/pools/gpu/access/").text
