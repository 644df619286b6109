import io
import random

import pytest

from jobs.files import tokens, uploads
from jobs.files.origins import code_secrets
from jobs.models import Job
from jobs.planning.findings import Invalid
from jobs.planning.plan import CODE_DIR
from jobs.planning.render.fetching import plan_fetch
from jobs.submission import actions
from jobs.submission.preflight import draft
from pools.bootstrap import ensure_local_pool
from pools.models import Pool, Storage
from tests.factories import make_admin, make_user, make_workspace
from tests.jobs.planning.plans import task
from tests.pools.factories import DEAD_SERVER, make_pool

OUTPUT = {"storage": "disk"}
URL = "https://git.example/a.git"


@pytest.fixture(autouse=True)
def pools(team, tmp_path):
    ensure_local_pool()
    gpu, local = (
        make_pool("gpu", [team], tools_image="tools:1", tools_tags=["2"]),
        Pool.objects.get(name="local"),
    )
    make_pool("bare", [team])
    bucket = {"type": "bucket", "bucket": "b", "endpoint": DEAD_SERVER, "access_key": "k", "secret_key": "s"}
    for pool, name, fields in [
        (gpu, "disk", {"type": "pvc", "claim": "disk"}),
        (gpu, "data", {"type": "nfs", "server": "nas", "path": "/data", "read_only": True}),
        (gpu, "bucket", bucket),
        (local, "disk", {"type": "host", "path": str(tmp_path)}),
        (local, "bucket", bucket),
    ]:
        pool.storage.create(name=name, **fields).workspaces.add(team)
    gpu.storage.create(name="theirs", **bucket | {"bucket": "theirs", "claim": "theirs"})


def spec(own, **fields):
    return {"name": "j", "kind": "single", "workspace": "default", "tasks": [own]} | fields


def found(user, own, **fields):
    try:
        findings = draft(user, spec(own, **fields)).findings
    except Invalid as invalid:
        findings = invalid.findings
    kinds = {True: "error", False: "warning"}
    return [
        f"{kinds[each.blocks]} {each.field.removeprefix('tasks.0.')}: {each.message}" for each in findings
    ]


def mounts(*paths, storage="disk", **more):
    return {"mounts": [{"storage": storage, "path": path, **more} for path in paths]}


def git(address=URL, **more):
    return {"code": {"source": "git", "address": address, **more}}


ON_A_CLUSTER = [
    (git(ref="release/1.0") | mounts("/mnt/a", "/mnt/a/b", f"{CODE_DIR}/data", "/etc/config"), None),
    (git(""), "error code.address: This field is required."),
    (
        git("git@git.example:team/a.git"),
        "error code.address: SSH is not supported. Use https://git.example/team/a.git",
    ),
    (git("https://me:hunter2@git.example/a"), "error code.address: Take the user name and password out"),
    (git("file:///srv/a"), "error code.address: Write the repository's URL"),
    (git("https://git.example:99999/a"), "error code.address: Write the repository's URL"),
    (git(ref="--all"), "error code.ref: “--all” is not the name"),
    (git(token="mine"), "error code.token: You have no git token “mine”"),
    (git(path="src"), "warning code.path: This is ignored"),
    ({"code": {"source": "bucket", "address": "obs://theirs/a"}}, "error code.address: No bucket “theirs”"),
    (
        {"code": {"source": "bucket", "address": "s3://b/a/../c"}},
        "error code.address: A bucket folder cannot",
    ),
    (
        {"code": {"source": "volume", "storage": "theirs"}},
        "error code.storage: This workspace has no storage",
    ),
    ({"code": {"source": "volume", "storage": "disk", "path": "../a"}}, "error code.path: The path “../a”"),
    (
        {"code": {"source": "upload", "upload": "100%"}},
        "error code.upload: This workspace has no such upload",
    ),
    (mounts("/mnt", storage="theirs"), "error mounts.0.storage: This workspace has no storage “theirs”"),
    (mounts("/mnt", storage="bucket"), "error mounts.0.storage: The bucket “bucket” cannot be mounted"),
    (mounts("/mnt", "/mnt/"), "error mounts.0.path: Another mount has the path /mnt."),
    (mounts("/job/output", read_only=True), "error mounts.0.path: The output folder is mounted at"),
    (mounts(CODE_DIR) | git(), "error mounts.0.path: The code directory is at"),
    *((mounts(path), "error mounts.0.path: The container itself") for path in ("/etc", "/dev/shm", "/usr")),
    (mounts("/job", read_only=True), "warning mounts.0.path: This mount is read-only, so /job/output"),
    ({"output": {"storage": "data"}}, "error output.storage: The storage “data” is read-only."),
    ({"output": {"storage": "bucket"}}, "error output.storage: The bucket “bucket” cannot be mounted"),
    ({"output": None}, "warning output: Nothing that this job writes will outlive it"),
    ({"output": None} | mounts("/mnt", storage="data"), "warning output: Nothing that this job writes"),
    ({"output": None} | mounts("/mnt"), None),
    ({"env": {"MA_CUSTOM_TOOL_IMAGE_VERSION": "2"}}, None),
    (
        {"env": {"MA_CUSTOM_TOOL_IMAGE_VERSION": "3"}},
        "warning env.MA_CUSTOM_TOOL_IMAGE_VERSION: Pool gpu lists no",
    ),
]
LOCALLY = [
    ({}, None),
    (
        mounts("/mnt/data"),
        "warning mounts.0.path: The local pool cannot mount: this folder is linked at ./mnt/data",
    ),
    (
        mounts("/mnt", sub_path="gone", read_only=True),
        "error mounts.0.sub_path: The storage “disk” has no folder",
    ),
    (
        mounts("/mnt/a", "/mnt"),
        "error mounts.0.path: On the local pool, one mount cannot lie inside another.",
    ),
    ({"output": {"storage": "bucket"}}, "error output.storage: The local pool can mount only host folders"),
    (
        {"code": {"source": "volume", "storage": "disk", "path": "x" * 300}},
        "error code.path: The storage “disk”",
    ),
]


def test_each_slip_is_reported_beside_its_field(member):
    admin = make_admin()
    cases = [(member, task(output=OUTPUT) | fields, wanted) for fields, wanted in ON_A_CLUSTER]
    cases += [(admin, task("local", image="") | fields, wanted) for fields, wanted in LOCALLY]
    for user, own, wanted in cases:
        findings = found(user, own)
        assert findings[0].startswith(wanted) if wanted else findings == [], (own, findings)
        assert "hunter2" not in str(findings)


def test_a_pool_without_tools_or_a_bucket_takes_only_what_needs_neither(member, team):
    def code_of(size):
        content = io.BytesIO(random.Random(0).randbytes(size))
        return {"source": "upload", "upload": uploads.store(team, "a.bin", content, size).pk}

    def errors(own, **fields):
        return " ".join(each for each in found(member, own, **fields) if each.startswith("error"))

    assert errors(task("bare", code=code_of(900_000))) == errors(task("gpu", code=code_of(1_000_000))) == ""
    assert errors(task("bare", code=code_of(1_000_000))) == ""
    assert "code.source: Fetching this code needs the tools image" in errors(task("bare", **git()))
    assert "pool: MPI jobs need the tools image" in errors(task("bare", instances=2), kind="mpi")


def test_a_git_token_serves_its_owner_or_their_workspace_and_one_server(member, team):
    teammate = make_user("teammate", team)
    token = tokens.store(teammate, "Hub", server="https://git.example", secret="theirs")
    own = task(output=OUTPUT, **git("https://GIT.example:443/a", token="hub"))
    assert "You have no git token" in found(member, own)[0]
    tokens.store(teammate, "hub", workspace=team)
    assert found(member, own) == []
    for other in ("http://git.example/a", "https://git.example.invalid/a", "https://git.example:8443/a"):
        assert "sent to no other server" in found(member, own | git(other, token="hub"))[0]

    job = Job(id="a" * 10, workspace=team, owner=member, spec=spec(own))
    assert code_secrets(job, Pool.objects.get(name="gpu"))["code/CODE_TOKEN"] == "theirs"
    mine = tokens.store(member, "hub", server=token.server, secret="mine")
    assert code_secrets(job, Pool.objects.get(name="gpu"))["code/CODE_TOKEN"] == "mine"
    mine.delete()
    teammate.memberships.all().delete()
    with pytest.raises(Invalid, match="You have no git token"):
        code_secrets(job, Pool.objects.get(name="gpu"))


def test_a_continued_job_shares_the_first_ones_folder_within_its_workspace(team):
    admin, own = make_admin(), task("local", image="")
    first = actions.submit(admin, spec(own))
    second = actions.submit(admin, spec(own, continues=first.pk))
    assert draft(admin, spec(own, continues=second.pk)).spec.continues == first.pk
    assert "has not ended" in found(admin, own, continues=first.pk)[0]
    Job.objects.filter(pk=first.pk).delete()
    Job.objects.update(state="succeeded")
    assert found(admin, own, continues=first.pk) == []
    assert "in another pool or folder" in found(admin, own | {"output": OUTPUT}, continues=first.pk)[0]
    assert "To continue a job, choose the output" in found(admin, task(), continues=first.pk)[0]
    assert found(admin, own, continues="../uploads")[0].startswith(
        "error continues: This workspace has no job"
    )
    Job.objects.update(workspace=make_workspace("others"))
    assert found(admin, own, continues=second.pk)[0].startswith("error continues: This workspace has no job")


def test_pods_fetch_from_the_in_cluster_endpoint_and_the_local_pool_does_not(team):
    Storage.objects.update(cluster_endpoint="http://minio.storage:9000")
    admin, code = make_admin(), {"source": "bucket", "address": "s3://b/code"}
    for pool, endpoint in (("gpu", "http://minio.storage:9000"), ("local", DEAD_SERVER)):
        plan = draft(admin, spec(task(pool, code=code))).plan
        assert plan_fetch(plan, pool).env["CODE_ENDPOINT"] == endpoint
