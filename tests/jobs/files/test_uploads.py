import hashlib
import io
import os
import shutil
import tempfile
from datetime import timedelta
from types import SimpleNamespace

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from accounts.access import Role
from jobs.files import uploads
from jobs.models import Job, JobTemplate
from jobs.models.files import Upload
from tests.factories import api_client, make_user, make_workspace
from tests.jobs.files.packing import tar_of, zip_of
from tests.pools.factories import make_pool

CODE = {"project/train.py": b"print(1)", "project/lib/a.py": b""}


def send(user, name, content, **fields):
    data = {"file": SimpleUploadedFile(name, content), **fields}
    return api_client(user).post("/api/v1/uploads/", data, format="multipart")


def test_the_same_code_has_one_id_in_a_workspace_and_is_hidden_from_others(member):
    stored = send(member, "project.zip", zip_of(CODE)).json()
    assert (stored["file_count"], stored["top_names"], stored["small"]) == (2, ["lib/", "train.py"], True)
    assert send(member, "again.tgz", tar_of(CODE)).json()["id"] == stored["id"]
    assert send(member, "again.tgz", tar_of(CODE), unwrap="false").json()["top_names"] == ["project/"]

    outsider = make_user("outsider", make_workspace("others"))
    assert api_client(member).get(f"/api/v1/uploads/{stored['id']}/").status_code == 200
    assert api_client(outsider).get(f"/api/v1/uploads/{stored['id']}/").status_code == 404
    assert send(outsider, "project.zip", zip_of(CODE)).json()["id"] != stored["id"]


def test_a_file_that_was_sent_before_is_found_by_its_digest(member, team):
    def reuse(user, **changes):
        asked = {"name": "a.tgz", "sha256": hashlib.sha256(content).hexdigest().upper()} | changes
        return api_client(user).post("/api/v1/uploads/reuse/", asked, format="json")

    content, long_ago = tar_of(CODE), timezone.now() - timedelta(days=6)
    assert reuse(member).status_code == 404
    stored = send(member, "a.tgz", content).json()
    Upload.objects.update(wanted_at=long_ago)
    assert reuse(member).json() == stored
    assert Upload.objects.get().wanted_at > long_ago
    for other in ({"unwrap": False}, {"name": "a.bin"}, {"sha256": "0" * 64}):
        assert reuse(member, **other).status_code == 404
    outsider = make_user("outsider", make_workspace("others"))
    assert (reuse(outsider).status_code, reuse(outsider, workspace=team.name).status_code) == (404, 400)
    assert reuse(make_user("viewer", team, Role.VIEWER), workspace=team.name).status_code == 400
    Upload.objects.get().path.unlink()
    assert reuse(member).status_code == 404


def test_a_refused_upload_leaves_nothing(member, team, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 1024**2)
    for user, name, content, field, message in [
        (member, "a.zip", zip_of({"../100%s": b""}), "file", "The path “../100%s” may not contain"),
        (member, "big.bin", bytes(1024**2 + 1), "file", "“big.bin” is larger than 1 MiB"),
        (make_user("viewer", team, Role.VIEWER), "a.py", b"x", "workspace", "not a member"),
    ]:
        response = send(user, name, content, workspace="default")
        [error] = response.json()["errors"]
        assert (response.status_code, error["field"]) == (400, field)
        assert message in error["message"]
    assert not Upload.objects.exists()
    assert not list(Upload.folder().iterdir())


def test_an_upload_goes_a_week_after_nothing_names_it(member, team, django_capture_on_commit_callbacks):
    names = ("of a job", "of a template", "unused", "new")
    stored = [uploads.store(team, name, io.BytesIO(b"x"), 1) for name in names]
    specs = [{"tasks": [{"code": {"source": "upload", "upload": each.pk}}]} for each in stored]
    Job.objects.create(id="a" * 10, workspace=team, owner=member, spec=specs[0])
    JobTemplate.objects.create(name="t", workspace=team, owner=member, spec=specs[1])
    Upload.objects.exclude(name="new").update(wanted_at=timezone.now() - timedelta(days=8))
    with django_capture_on_commit_callbacks(execute=True):
        uploads.remove_unused()
    assert set(Upload.objects.values_list("name", flat=True)) == {"of a job", "of a template", "new"}
    assert [each.name for each in stored if not each.path.exists()] == ["unused"]


def test_an_upload_that_cannot_be_removed_keeps_no_other(team):
    broken, _other = (uploads.store(team, name, io.BytesIO(b"x"), 1) for name in ("broken", "other"))
    broken.copies.add(make_pool("gpu").storage.create(name="obs", type="bucket", bucket="b"))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE pools_storage SET secret_key = 'torn'")
    Upload.objects.update(wanted_at=timezone.now() - timedelta(days=8))
    uploads.remove_unused()
    assert list(Upload.objects.all()) == [broken]


def test_an_upload_in_progress_has_no_file_that_a_kill_would_leave(member, monkeypatch, settings, tmp_path):
    settings.DATA_DIR, repack, named, content = tmp_path, uploads.repack, [], os.urandom(3 * 1024**2)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(uploads, "repack", lambda *args: named.extend(tmp_path.rglob("*")) or repack(*args))
    assert send(member, "large.bin", content).json()["size"] > len(content)
    assert named == [Upload.folder()]


def test_temporary_files_that_a_kill_left_are_removed(team, time_machine):
    kept = uploads.store(team, "kept", io.BytesIO(b"x"), 1)
    for path in (left := [Upload.folder() / "tmpab/new", Upload.folder() / "tmpcd"]):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    uploads.remove_unused()
    assert all(path.exists() for path in left)
    time_machine.move_to(timezone.now() + timedelta(hours=1))
    uploads.remove_unused()
    assert kept.path.exists() and not list(Upload.folder().glob("tmp*"))


def test_an_upload_leaves_the_disks_reserve_free(member, settings, monkeypatch):
    usage = SimpleNamespace(total=2**40, free=settings.DISK_RESERVE_BYTES + 10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _path: usage)
    response = send(member, "train.py", b"x")
    assert (response.status_code, Upload.objects.count()) == (507, 0)
    assert "no room" in response.json()["errors"][0]["message"]
