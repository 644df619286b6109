"""Code, mounts and output on real Kubernetes, with a real S3 server."""

import random
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from jobs.planning.plan import CODE_DIR
from tests.factories import PASSWORD
from tests.jobs.files.git_server import TOKEN, GitServer
from tests.jobs.files.packing import tar_of, upload
from tests.jobs.files.runs import CODE, USE_CODE, bucket_storage, put_objects, spec, submit_from, write_files

TRAIN = Path(__file__).parents[3] / "examples/spirals/train.py"
START_TRAIN = b"""\
set -e
echo "user $(id -u) in $PWD reads $(cat /mnt/data/labels.txt)"
! touch /mnt/data/spoiled 2>/dev/null
touch /mnt/runs/started
python3 train.py --epochs 2
"""


@pytest.fixture(scope="module")
def pool(console, cluster_a, pool_a, s3, node_disk):
    """With a bucket, and a claim whose top folder only root may write to."""
    name, size = cluster_a.namespace, {"storage": "1Gi"}
    node_disk.path.chmod(0o755)
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = common | {"capacity": size, "hostPath": {"path": node_disk.host_path}}
    claim = common | {"volumeName": name, "resources": {"requests": size}}
    cluster_a.apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}, "spec": claim},
    )
    console.post(f"pools/{pool_a}/storage/", {"name": "disk", "type": "pvc", "claim": "shared"})
    console.post(f"pools/{pool_a}/storage/", bucket_storage(s3, scheme="obs", claim="shared"))
    yield pool_a
    cluster_a.kubectl("delete", "persistentvolume", name, "--wait=false")


@pytest.fixture
def lab_git(s3, tmp_path):
    """On the address at which pods reach this machine."""
    with closing(GitServer(tmp_path, urlsplit(s3.endpoint).hostname)) as server:
        yield server


@pytest.mark.slow
def test_a_member_trains_from_a_bucket_and_continues_from_the_checkpoint(
    console, pool, s3, node_disk, open_page, eventually
):
    put_objects(s3, "代码 v1/", {"start_train.sh": START_TRAIN, "train.py": TRAIN.read_bytes()})
    write_files(node_disk.path, {"data sets/spirals/labels.txt": b"two arms"})
    (node_disk.path / "data sets/spirals").chmod(0o777)
    console.post("users/", {"username": "files-member", "password": PASSWORD})
    console.post("workspaces/default/members/", {"username": "files-member", "role": "member"})
    page = open_page(console, "files-member", PASSWORD)

    page.goto(f"/jobs/new/?pool={pool}")
    page.get_by_label("Name", exact=True).first.fill("from a bucket")
    page.get_by_label("Image").first.fill("lab/hpc:1")
    page.get_by_label("Start command").fill("bash start_train.sh")
    page.get_by_label("Code directory").select_option("bucket")
    page.get_by_label("Bucket folder").fill(f"obs://{s3.bucket}/代码 v1")
    page.get_by_text("Data and results").click()
    for folder, path in (("data sets/spirals", "/mnt/data"), ("runs", "/mnt/runs")):
        page.get_by_role("button", name="Add a mount").click()
        row = page.locator(".mount").last
        row.get_by_label("Storage").select_option("disk")
        row.get_by_label("Subfolder").fill(folder)
        row.get_by_label("Mount at").fill(path)
    page.get_by_label("Read-only").first.check()
    page.get_by_label("Output storage").select_option("disk")
    page.get_by_label("Output folder").fill("runs/spirals")
    page.get_by_label("Log path").fill(f"obs://{s3.bucket}/logs/")
    first = submit_from(page)

    console.wait(first, "succeeded")
    assert f"user 1000 in {CODE_DIR} reads two arms" in console.final_logs(first)
    assert (node_disk.path / "runs/spirals" / first / "model.json").stat().st_uid == 1000
    assert not (node_disk.path / "data sets/spirals/spoiled").exists()
    expect(page.locator("#output")).to_contain_text(f"/runs/spirals/{first} on the volume claim shared")

    page.get_by_role("link", name="Continue from this job").click()
    second = submit_from(page)
    expect(
        page.get_by_text(f"Resuming after epoch 2 from /mnt/runs/spirals/{first}/model.json")
    ).to_be_visible()
    console.wait(second, "succeeded")

    def copied(job_id):
        objects = s3.client.list_objects(Bucket=s3.bucket, Prefix="logs/").get("Contents", [])
        keys = [each["Key"] for each in objects if job_id in each["Key"]]
        return b"".join(s3.client.get_object(Bucket=s3.bucket, Key=key)["Body"].read() for key in keys)

    eventually(lambda: b"Saved the model of epoch 2" in copied(first))
    eventually(lambda: b"Saved the model of epoch 4" in copied(second))


def test_every_source_arrives_writable_and_no_key_with_it(
    console, pool, cluster_a, s3, node_disk, new_pool, eventually
):
    put_objects(s3, "many/", CODE | {f"lib/{number}.py": b"" for number in range(1100)})
    write_files(node_disk.path / "我的 code", CODE)
    many = {f"lib/{number}.py": b"" for number in range(10_000)}
    small = {"source": "upload", "upload": upload(console, "a.tgz", tar_of(CODE | many))}
    large = upload(console, "b.tgz", tar_of(CODE | {"lib/weights": random.Random(0).randbytes(2_000_000)}))
    bucket, volume = (
        {"source": "bucket", "address": f"oss://{s3.bucket}/many/"},
        {"source": "volume", "storage": "disk"},
    )
    console.post("pools/local/storage/", bucket_storage(s3))
    without_tools = new_pool(cluster_a, name=f"{pool}-bare", tools_image="")

    command = f"{USE_CODE} && echo $(ls lib | wc -l) files && env"
    runs = [
        (spec(pool, command, bucket, run_as_user=54321), 1100),
        (spec("local", command, bucket), 1100),
        (spec(pool, command, {"source": "upload", "upload": large}, run_as_user=0), 1),
        (spec(without_tools, command, small), 10_000),
        (spec(pool, command, volume | {"path": "我的 code"}), 0),
    ]
    job_ids = [console.submit(each) for each, _ in runs]
    missing = [console.submit(spec(pool, "true", volume | {"path": "no such"}))]
    typo = {"storage": "disk", "sub_path": "no such", "path": "/mnt", "read_only": True}
    missing.append(console.submit(spec(pool, "true", mounts=[typo])))
    for job_id, (_, count) in zip(job_ids, runs, strict=True):
        console.wait(job_id, "succeeded")
        assert "猫\n" in console.final_logs(job_id)
        assert f"\n{count} files\n" in console.final_logs(job_id)
        assert s3.secret not in console.final_logs(job_id, sources="program,trainshed,fetch")
    assert "Fetched 1,102 files" in console.logs(job_ids[0], sources="fetch")
    for job_id in missing:
        assert "The storage “disk” has no folder “no such”" in console.wait(job_id, "failed")["reason"]
    assert not (node_disk.path / "no such").exists()
    eventually(lambda: not cluster_a.leftovers())
    console.api.delete("pools/local/storage/bucket/").raise_for_status()


def test_instances_in_two_clusters_run_one_commit_of_a_moving_private_branch(console, pool, pool_b, lab_git):
    first = lab_git.commit("private", {"train.py": ""})
    lab_git.keep_moving("private")
    console.post("git-tokens/", {"name": "lab", "server": lab_git.url, "token": TOKEN})
    console.post("federations/", {"name": pool, "pools": [pool, pool_b]})
    code = {"source": "git", "address": f"{lab_git.url}/private", "ref": "main", "token": "lab"}
    job = spec(
        pool,
        "echo at $(git rev-parse HEAD); env; cat .git/config",
        code,
        {"federation": pool},
        image="lab/hpc:1",
        instances=2,
    )
    job["tasks"].append(job["tasks"][0] | {"pool": pool_b, "instances": 1})
    job_id, no_ref = (
        console.submit(job),
        console.submit(spec(pool, "true", code | {"ref": "mian"}, instances=2)),
    )

    done = console.wait(job_id, "succeeded")
    logs = console.final_logs(job_id, sources="program,trainshed,fetch")
    assert logs.count(f"at {first}\n") == 3
    assert lab_git.git("private", "rev-parse", "HEAD") != first
    assert TOKEN not in logs + console.api.get(f"jobs/{job_id}/manifests/").text
    assert done["commits"] == {pool: first, pool_b: first}
    assert all("sha256:" in each["image_digest"] for each in done["instances"])
    assert "has no branch, tag or commit “mian”" in console.wait(no_ref, "failed")["reason"]
    console.api.delete(f"federations/{pool}/").raise_for_status()


def test_output_in_a_bucket_is_listed_and_downloaded(console, pool, s3):
    """The lab cannot mount a bucket, so the test puts there what the job would have written."""
    job_id = console.submit(spec(pool, "true", output={"storage": "bucket", "path": "结果"}))
    put_objects(
        s3, f"结果/{job_id}", {"/step 1/model+1.pt": b"weights", "/loss.txt": b"0.3", "-other/a": b""}
    )
    listing = console.api.get(f"jobs/{job_id}/output/").json()
    assert listing["location"] == f"obs://{s3.bucket}/结果/{job_id}/"
    assert [(each["path"], each["size"]) for each in listing["results"]] == [
        ("loss.txt", 3),
        ("step 1", None),
    ]
    assert (
        console.api.get(f"jobs/{job_id}/output/file/", params={"path": "step 1/model+1.pt"}).content
        == b"weights"
    )
    assert console.api.get(f"jobs/{job_id}/output/file/", params={"path": "gone"}).status_code == 404


def test_a_missing_folder_and_a_wrong_key_are_named(console, pool, s3, eventually):
    def errors(folder):
        job = spec(pool, "true", {"source": "bucket", "address": f"s3://{s3.bucket}/{folder}"})
        return [(each["field"], each["message"]) for each in console.post("jobs/check/", job)["errors"]]

    # A busy machine may leave a check unmade.
    assert eventually(lambda: errors("gone")) == [
        ("tasks.0.code.address", f"The folder obs://{s3.bucket}/gone/ does not exist, or is empty.")
    ]
    change = (
        "from pools.models import Storage; Storage.objects.filter(pool__name={!r}).update(secret_key={!r})"
    )
    console.shell(change.format(pool, "revoked"))
    assert "The secret key of the storage “bucket” is wrong." in eventually(lambda: errors("any"))[0]
    console.shell(change.format(pool, s3.secret))
