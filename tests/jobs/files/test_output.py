import io
import os
import subprocess
import tarfile
import zipfile

import pytest
from asgiref.sync import async_to_sync

from accounts.access import Role
from jobs.files.output import local_outputs
from jobs.models import Job
from jobs.planning.spec import parse
from jobs.submission import actions
from jobs.submission.resolve import resolve
from pools.bootstrap import ensure_local_pool
from tests.factories import api_client, make_admin, make_user, make_workspace
from tests.jobs.planning.plans import task
from tests.pools.factories import DEAD_SERVER, make_pool

MARKUP = "<script>alert(1)</script>"


def submit(admin, **fields):
    return actions.submit(admin, {"name": "j", "kind": "single", "tasks": [task("local")]} | fields)


@pytest.fixture
def job(team):
    ensure_local_pool()
    return submit(make_admin())


@pytest.fixture
def folder(job):
    (local_outputs() / job.pk / "第 1 轮").mkdir(parents=True)
    return local_outputs() / job.pk


@pytest.fixture
def get(team, job):
    api = api_client(make_user("viewer", team, Role.VIEWER))
    return lambda route="", **query: api.get(f"/api/v1/jobs/{job.pk}/output/{route}", query)


@async_to_sync
async def body(response):
    assert response.is_async
    return b"".join([chunk async for chunk in response.streaming_content])


def paths(response):
    return [item["path"] for item in response.json()["results"]]


def test_a_viewer_lists_and_downloads_and_an_outsider_does_not(job, folder, get):
    (folder / "第 1 轮/模型 a&b.pt").write_bytes(bytes(range(256)) * 4096)
    (folder / "latest").symlink_to("第 1 轮")
    assert paths(get()) == ["latest", "第 1 轮"]
    assert paths(get(path="/latest/")) == ["latest/模型 a&b.pt"]
    download = get("file/", path="latest/模型 a&b.pt")
    assert (body(download), download["Content-Length"]) == (bytes(range(256)) * 4096, str(2**20))
    assert download["Content-Disposition"].startswith("attachment; filename*=utf-8''%E6%A8%A1")
    assert body(get("file/", path="latest/模型 a&b.pt", limit=3)) == b"\0\1\2"
    outsider = api_client(make_user("outsider", make_workspace("others")))
    for route in ("", "file/?path=latest/模型 a%26b.pt", "archive/"):
        assert outsider.get(f"/api/v1/jobs/{job.pk}/output/{route}").status_code == 404


def test_a_folder_is_downloaded_as_an_archive(job, folder, get):
    (folder / "第 1 轮/model.pt").write_text("weights")
    whole, part = get("archive/"), get("archive/", path="第 1 轮", type="tar")
    assert whole["Content-Disposition"] == f'attachment; filename="{job.pk}.zip"'
    assert zipfile.ZipFile(io.BytesIO(body(whole))).read(f"{job.pk}/第 1 轮/model.pt") == b"weights"
    assert tarfile.TarFile(fileobj=io.BytesIO(body(part))).getnames() == ["第 1 轮", "第 1 轮/model.pt"]
    refused = [
        {"path": "gone"},
        {"path": "第 1 轮/model.pt"},
        {"path": ".."},
        {"type": "rar"},
        {"node": "n1"},
    ]
    assert [get("archive/", **query).status_code for query in refused] == [404, 404, 400, 400, 400]


def test_a_download_is_resumed_unless_the_file_has_changed(job, folder):
    def get(**headers):
        return api_client(job.owner).get(f"/api/v1/jobs/{job.pk}/output/file/?path=a", headers=headers)

    (folder / "a").write_text("0123456789")
    first = get(Range="bytes=0-3")
    assert (first.status_code, first["Content-Range"], body(first)) == (206, "bytes 0-3/10", b"0123")
    resumed = {"Range": "bytes=4-", "If-Range": first["ETag"]}
    assert body(get(**resumed)) == b"456789"
    assert get(Range="bytes=10-").status_code == 416
    assert body(get(Range="bytes=5-2")) == b"0123456789"
    (folder / "a").write_text("another content")
    assert ((again := get(**resumed)).status_code, body(again)) == (200, b"another content")


def test_nothing_outside_the_folder_is_listed_or_read(folder, get, tmp_path):
    (tmp_path / "private").write_text("private")
    (folder / "file").symlink_to(tmp_path / "private")
    (folder / "up").symlink_to("../..")
    (folder / "loop").symlink_to("loop")
    (folder / os.fsdecode(b"caf\xe9")).touch()
    os.mkfifo(folder / "pipe")
    assert paths(get()) == ["第 1 轮"]
    for path in ("file", "up/private", "loop", "pipe", "第 1 轮", "", "x" * 300, str(tmp_path / "private")):
        assert get("file/", path=path).status_code == 404, path
    assert get(path="up").status_code == 404
    assert "may not contain “..”" in get("file/", path="../../private").json()["errors"][0]["message"]
    assert get("file/", path="a\0").status_code == 400

    folder.rename(tmp_path / "moved")
    folder.symlink_to(tmp_path)
    assert (paths(get()), get("file/", path="private").status_code) == ([], 404)


def test_a_long_folder_is_paged_in_order(folder, get):
    for name in "edcba":
        (folder / name).touch()
    first, second = get(limit=3), get(limit=3, cursor="c")
    assert paths(first) == ["a", "b", "c"]
    assert first.json()["next"].endswith("?cursor=c&limit=3")
    assert (paths(second), second.json()["next"]) == (["d", "e", "第 1 轮"], None)
    assert [get(limit=limit).status_code for limit in (0, 501, "x")] == [400] * 3


@pytest.mark.parametrize("name", ["a\n", "a\r\n", "\n", "a\nb", "a\t", " a ", 'a"\\', "模型\n"])
def test_a_file_of_any_name_is_listed_and_downloaded(folder, get, name):
    (folder / name).write_text("content")
    assert name in paths(get())
    assert body(get("file/", path=name)) == b"content"


def test_files_and_their_names_are_never_markup(job, folder, get, client):
    for name in ("<img src=x>.html", "plot.svg", "plot.PNG"):
        (folder / name).write_text(MARKUP + "x" * 70_000)
    client.force_login(job.owner)
    listing = client.get(f"/jobs/{job.pk}/output/").text
    preview = client.get(f"/jobs/{job.pk}/output/preview/", {"path": "<img src=x>.html"}).text
    assert "&lt;img src=x&gt;.html" in listing
    assert "&lt;script&gt;" in preview
    assert "Only the first 64.0" in preview
    assert "<img src=x" not in listing + preview
    assert MARKUP not in preview
    for name, served_as in (("plot.svg", "application/octet-stream"), ("plot.PNG", "image/png")):
        response = get("file/", path=name, inline=True)
        assert (response["Content-Type"], response["X-Content-Type-Options"]) == (served_as, "nosniff")
        body(response)


def test_output_out_of_reach_is_shown_as_a_place_and_a_dead_bucket_as_that(job, team, get, client):
    def move_to(output):
        resolved = resolve(parse(job.spec | {"tasks": [task(output=output)]}), team, job.pk)
        job.attempts.update(resolved=resolved.model_dump(mode="json"))

    pool = make_pool("gpu", [team])
    pool.storage.create(name="disk", type="pvc", claim="team-disk").workspaces.add(team)
    bucket = pool.storage.create(
        name="obs", type="bucket", bucket="b", endpoint=DEAD_SERVER, access_key="k", secret_key="s"
    )
    bucket.workspaces.add(team)
    client.force_login(job.owner)

    move_to({"storage": "disk", "path": "runs"})
    assert f"/runs/{job.pk} on the volume claim team-disk" in client.get(f"/jobs/{job.pk}/output/").text
    assert (get().json()["reachable"], paths(get())) == (True, [])  # It has not started.
    pool.storage.get(name="disk").workspaces.clear()
    assert (get().json()["reachable"], get("file/", path="a").status_code) == (False, 409)
    move_to({"storage": "obs"})
    assert "does not answer" in client.get(f"/jobs/{job.pk}/output/").text
    bucket.workspaces.clear()
    assert get().json()["reachable"] is False
    move_to(None)
    assert (client.get(f"/jobs/{job.pk}/output/").text, get().status_code) == ("", 404)


def test_local_output_goes_with_the_last_job_that_shares_it(job, folder, django_capture_on_commit_callbacks):
    continued = submit(job.owner, continues=job.pk)
    subprocess.run(["mkdir", "-p", "d/" * 1200], cwd=folder, check=True)  # Past Python's recursion limit.
    for job_id, remains in ((job.pk, True), (continued.pk, False)):
        with django_capture_on_commit_callbacks(execute=True):
            Job.objects.filter(pk=job_id).delete()
        assert folder.exists() is remains
