"""Output on volumes, event files and large uploads, on real Kubernetes."""

import hashlib
import io
import random
import tarfile
import zipfile

import pytest
from playwright.sync_api import expect

from jobs.planning.render import reader
from tests.jobs.files.packing import tar_of, upload
from tests.jobs.files.runs import CODE, USE_CODE, bucket_storage, spec
from tests.jobs.logs.curves.event_writer import events
from tests.jobs.logs.curves.helpers import points

WRITE = """\
cd "$OUTPUT_DIR" && mkdir -m 700 "step 1" && seq 500000 >"step 1/模型.pt" && echo 0.3 >loss.txt
ln -s "$OUTPUT_DIR/step 1" latest && ln -s .. up && ln -s /etc/passwd passwd
"""
MODEL = "".join(f"{number}\n" for number in range(1, 500_001)).encode()


@pytest.fixture(scope="module")
def pool(console, cluster_a, pool_a, node_disk):
    """With a host folder, a claim for many nodes and one for a single node, but no bucket."""
    console.post(f"pools/{pool_a}/storage/", {"name": "host", "type": "host", "path": node_disk.host_path})
    volumes, size = [], {"storage": "1Gi"}
    for claim, mode in (("many", "ReadWriteMany"), ("once", "ReadWriteOnce")):
        name, common = f"{cluster_a.namespace}-{claim}", {"accessModes": [mode], "storageClassName": ""}
        source = common | {"capacity": size, "hostPath": {"path": node_disk.host_path}}
        wanted = common | {"volumeName": name, "resources": {"requests": size}}
        volumes += [
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": source}
        ]
        cluster_a.apply(volumes[-1])  # A claim that comes before it is available waits a quarter of a minute.
        cluster_a.apply(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": claim}, "spec": wanted}
        )
        console.post(f"pools/{pool_a}/storage/", {"name": claim, "type": "pvc", "claim": claim})
    yield pool_a
    cluster_a.delete(*volumes)


def readers(cluster):
    return cluster.list("pods", reader.LABEL)


def curves(console, job_id):
    return {each["name"]: each for each in console.api.get(f"jobs/{job_id}/curves/").json()["curves"]}


def assert_output_is_served(console, job_id, eventually):
    def get(route="", **query):
        return console.api.get(f"jobs/{job_id}/output/{route}", params=query)

    listing = eventually(lambda: (reply := get()).is_success and reply.json())
    assert [each["path"] for each in listing["results"]] == ["latest", "loss.txt", "step 1"]
    assert get("file/", path="latest/模型.pt").content == MODEL
    assert zipfile.ZipFile(io.BytesIO(get("archive/").content)).read(f"{job_id}/step 1/模型.pt") == MODEL
    with tarfile.open(fileobj=io.BytesIO(get("archive/", path="latest", type="tar").content)) as archive:
        assert archive.extractfile("latest/模型.pt").read() == MODEL
    outside = [get(path="up"), get("archive/", path="up"), get("file/", path="passwd")]
    assert [each.status_code for each in outside] == [404] * 3


def test_a_large_upload_runs_and_its_events_and_output_are_there_at_its_end(
    console, pool, cluster_a, eventually
):
    weights, written = random.Random(0).randbytes(3_000_000), events([(100, 0.5), (200, 0.25)], "train/loss")
    files = CODE | {"weights": weights, "events": written}
    code = {"source": "upload", "upload": upload(console, "large.tgz", tar_of(files))}
    command = f'{USE_CODE} && sha256sum weights && cp events "$OUTPUT_DIR/.tfevents" && echo loss=9'
    job_id = console.submit(spec(pool, command, code, output={"storage": "many"}, instances=2))
    plain = console.submit(spec(pool, WRITE, output={"storage": "many"}))

    console.wait(job_id, "succeeded")
    assert "could not be read" not in console.api.get(f"jobs/{job_id}/events/").text
    assert points(curves(console, job_id)["loss"]) == [(100, 0.5), (200, 0.25)]
    assert console.final_logs(job_id).count(hashlib.sha256(weights).hexdigest()) == 2
    assert "too large for a manifest" in console.api.get(f"jobs/{job_id}/manifests/").text
    console.wait(plain, "succeeded")
    eventually(lambda: not cluster_a.leftovers(plain))
    assert_output_is_served(console, plain, eventually)
    assert len(readers(cluster_a)) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("storage", "image"), [("host", "lab/busybox:1"), ("once", "lab/hpc:1")])
def test_output_is_read_in_the_instance_and_then_in_a_pod_that_ends_by_itself(
    console, pool, cluster_a, eventually, storage, image
):
    cluster_a.kubectl("delete", "pods", f"--selector={reader.LABEL}", "--now")
    console.api.patch(f"pools/{pool}/", json={"tools_image": ""}).raise_for_status()
    try:
        command, output = f"{WRITE}echo written; sleep 600", {"storage": storage, "path": "运行 a"}
        job_id = console.submit(spec(pool, command, output=output, image=image, run_as_user=54321))
        eventually(lambda: "written" in console.logs(job_id))
        console.wait(job_id, "running")
        assert_output_is_served(console, job_id, eventually)
        console.post(f"jobs/{job_id}/stop/")
        console.wait(job_id, "stopped")
        eventually(lambda: not cluster_a.leftovers(job_id))
        assert readers(cluster_a) == []
        assert_output_is_served(console, job_id, eventually)
        assert [pod["spec"]["containers"][0]["image"] for pod in readers(cluster_a)] == [image]
        if storage == "once":
            eventually(lambda: readers(cluster_a)[0]["status"]["phase"] == "Succeeded", interval=2)
            assert_output_is_served(console, job_id, eventually)
    finally:
        console.api.patch(f"pools/{pool}/", json={"tools_image": "lab/tools:1"}).raise_for_status()


@pytest.mark.slow
def test_output_on_nfs_is_served(console, pool, nfs, eventually):
    console.post(f"pools/{pool}/storage/", {"name": "nfs", "type": "nfs", **vars(nfs)})
    job_id = console.submit(spec(pool, WRITE, output={"storage": "nfs"}))
    console.wait(job_id, "succeeded")
    assert_output_is_served(console, job_id, eventually)


@pytest.mark.slow
def test_a_page_shows_events_live_and_starts_a_reader_only_when_asked(
    console, pool, cluster_a, node_disk, page, eventually
):
    cluster_a.kubectl("delete", "pods", f"--selector={reader.LABEL}", "--now")
    ended = console.submit(spec(pool, WRITE, output={"storage": "many"}))
    console.wait(ended, "succeeded")
    page.goto(f"/jobs/{ended}/")
    expect(show := page.get_by_role("button", name="Show the files")).to_be_visible()
    assert readers(cluster_a) == []
    show.click()
    page.get_by_role("button", name="loss.txt").click()
    expect(page.locator("#output-preview")).to_contain_text("0.3")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download step 1").click()
    assert zipfile.ZipFile(download.value.path()).read("step 1/模型.pt") == MODEL

    save = 'trap \'cat "$OUTPUT_DIR/last" >>"$OUTPUT_DIR/a.tfevents"; exit\' TERM; echo up; sleep 600 & wait'
    job_id = console.submit(spec(pool, save, output={"storage": "host"}, instances=1))
    eventually(lambda: "up" in console.logs(job_id))
    page.goto(f"/jobs/{job_id}/")
    (node_disk.path / job_id / "last").write_bytes(events([(30, 0.125)], "eval/loss"))
    (file := node_disk.path / job_id / "a.tfevents").write_bytes(events([(10, 1), (20, 0.5)], "eval/loss"))
    file.chmod(0o666)
    expect(page.locator("#curves")).to_contain_text("From the event files: eval/loss", timeout=60_000)
    console.post(f"jobs/{job_id}/stop/")
    console.wait(job_id, "stopped")
    assert points(curves(console, job_id)["eval_loss"]) == [(10, 1), (20, 0.5), (30, 0.125)]


@pytest.mark.slow
def test_an_upload_at_the_limit_arrives_though_the_watcher_dies_meanwhile(
    start_console, new_cluster, eventually
):
    console, cluster = start_console(), new_cluster()
    console.post("pools/", {"name": "bare", "kubeconfig": cluster.kubeconfig})
    weights = random.Random(0).randbytes(255 * 1024**2)
    code = {"source": "upload", "upload": upload(console, "weights", weights)}
    job_id = console.submit(spec("bare", "sha256sum weights", code))

    def is_being_sent():
        pods = cluster.kubectl("get", "pods", "-o", "name").split()
        return pods and "part." in cluster.kubectl("exec", pods[0], "-c", "code", "--", "ls", "/source")

    eventually(is_being_sent)
    console.part("watcher").kill()
    console.wait(job_id, "succeeded")
    assert hashlib.sha256(weights).hexdigest() in console.final_logs(job_id)


@pytest.mark.slow
def test_a_job_says_that_the_cluster_forbids_sending_its_code(console, new_cluster, new_pool, eventually):
    def events_text():
        return console.api.get(f"jobs/{job_id}/events/").text

    pool = new_pool(cluster := new_cluster())
    role = cluster.get("role", "trainshed")
    del role["metadata"]["resourceVersion"]
    cluster.apply(role | {"rules": [each for each in role["rules"] if each["resources"] != ["pods/exec"]]})
    code = {"source": "upload", "upload": upload(console, "a.bin", random.Random(1).randbytes(2_000_000))}
    job_id = console.submit(spec(pool, "test -s a.bin", code))
    eventually(lambda: "The code cannot be sent" in events_text())
    assert "pods/exec" in events_text()
    cluster.apply(role)
    console.wait(job_id, "succeeded")


@pytest.mark.slow
def test_unchanged_code_is_put_in_a_bucket_once(console, new_cluster, new_pool, s3):
    pool = new_pool(new_cluster())
    console.post(f"pools/{pool}/storage/", bucket_storage(s3))
    code = {"source": "upload", "upload": upload(console, "a.bin", random.Random(2).randbytes(2_000_000))}
    copies = []
    for _run in range(2):
        console.wait(console.submit(spec(pool, "test -s a.bin; sleep 1", code)), "succeeded")
        copies += [each["LastModified"] for each in s3.client.list_objects(Bucket=s3.bucket)["Contents"]]
    assert copies[0] == copies[1]
