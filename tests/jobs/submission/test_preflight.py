import socket

import pytest

from accounts.access import Role
from jobs.models import Job
from jobs.submission.preflight import check
from jobs.submission.preflight.cluster import passes_with_time
from pools.bootstrap import ensure_local_pool
from pools.models import Federation, Pool
from tests.factories import make_admin, make_user, make_workspace
from tests.jobs.planning.plans import task
from tests.pools.factories import kubeconfig, make_node, make_pool


@pytest.fixture
def team(db):
    team = make_workspace()
    ensure_local_pool()
    two = [make_node("n1"), make_node("n2")]
    pools = [
        make_pool("gpu", [team], two),
        make_pool("half", [team], two, profile="ascend-half"),
        make_pool("card", [team], two, profile="ascend-card"),
        make_pool("strict", [team], two, profile="cpu", allows_root=False),
        make_pool("ib", [team], two, profile="nvidia-ib"),
        make_pool("closed", [team], two, closed=True),
        make_pool("foreign", [make_workspace("others")], two),
    ]
    pools[1].grants.update(card_quota=4)
    Federation.objects.create(name="pair").pools.set(pools[:2])
    return team


@pytest.fixture
def member(team):
    return make_user("member", team)


def spec(*tasks, **fields):
    return {"name": "j", "kind": "pytorch", "tasks": list(tasks) or [task()]} | fields


def cards(pool, count, **fields):
    return task(pool, resources={"accelerators": count}, **fields)


def said(findings, field):
    return " ".join(each.message for each in findings if each.field == field)


ERRORS = [
    (spec(kind="caffe"), "kind", "pytorch"),
    (spec(workspace="others"), "workspace", "not a member"),
    (spec(task("foreign")), "tasks.0.pool", "no pool"),
    (spec(task("local")), "tasks.0.pool", "no pool"),
    (spec(task("closed")), "tasks.0.pool", "closed"),
    (spec(task(image="")), "tasks.0.image", "required"),
    (spec(task(flavor="huge")), "tasks.0.flavor", "no flavor"),
    (spec(task(roles={"ps": {}})), "tasks.0.roles.ps", "master, worker"),
    (spec(task(roles={"master": {"instances": 2}})), "tasks.0.roles.master.instances", "one Master"),
    (spec(task(mounts=[{"storage": "nas", "path": "/d"}])), "tasks.0.mounts.0.storage", "no storage"),
    (spec(task(instances=2), kind="single"), "tasks.0.instances", "one instance"),
    (spec(task("strict", run_as_user=0)), "tasks.0.run_as_user", "root"),
    (spec(cards("strict", 1)), "tasks.0.resources.accelerators", "no accelerators"),
    (spec(cards("half", 3)), "tasks.0.resources.accelerators", "1 / 2 / 4"),
    (spec(cards("card", 1, instances=2)), "tasks.0.resources.accelerators", "may have 2 NPUs"),
    (spec(cards("half", 4, instances=2)), "tasks.0.resources.accelerators", "quota in pool half is 4"),
    (spec(cards("gpu", 16)), "tasks.0.resources.accelerators", "Choose a smaller size"),
    (spec(cards("gpu", 8, instances=3)), "tasks.0.instances", "Ask for fewer"),
    (spec(task(resources={"memory": "1Ti"})), "tasks.0.resources.memory", "would not fit"),
    (spec(task(), task("half")), "federation", "needs a federation"),
    (spec(task(), task(), federation="pair"), "tasks.1.pool", "one task in each pool"),
    (spec(task(), task("card"), federation="pair"), "tasks.1.pool", "not in federation"),
    (spec(task(), task("half"), federation="pair", kind="single"), "kind", "runs in one pool"),
    (spec(priority=1), "priority", "highest priority is 0"),
    (spec(secret_env={"HF_TOKEN": None}), "secret_env.HF_TOKEN", "Enter the value"),
    (spec(task(instances=4000, command="x" * 60_000)), "env", "64 MiB"),
]
WARNINGS = [
    (spec(task(command="torchrun --nnodes=4 a.py")), "tasks.0.command", "$NNODES"),
    (spec(cards("gpu", 2, command="torchrun --nproc-per-node 8 a.py")), "tasks.0.command", "$NPROC_PER_NODE"),
    (spec(task(command="true\necho “hi”")), "tasks.0.command", "Line 2 has curly quotes"),
    (spec(task(command="ls\u00a0-l")), "tasks.0.command", "no-break"),
    (spec(env={"MASTER_PORT": "1"}), "env.MASTER_PORT", "replaces"),
    (spec(retention={"seconds": 10**6}), "retention.seconds", "at most 1440 minutes"),
    (spec(task("ib", command="mpirun -x NCCL_IB_TC=106 a")), "tasks.0.command", "NCCL_IB_TC is for RoCE"),
    (spec(task("ib"), env={"NCCL_IB_GID_INDEX": "3"}), "env.NCCL_IB_GID_INDEX", "InfiniBand"),
    (spec(), "tasks.0.pool", "not checked"),
]


def test_what_cannot_run_is_an_error_on_its_field(member):
    for data, field, words in ERRORS:
        assert words in said(check(member, data).errors, field), data


def test_what_looks_like_a_slip_is_a_warning_on_its_field(member):
    for data, field, words in WARNINGS:
        report = check(member, data)
        assert report.errors == []
        assert words in said(report.warnings, field), data


def test_a_command_that_agrees_with_the_form_gets_no_warning(member):
    command = "NCCL_IB_TC=106 torchrun --nnodes 2 --nproc_per_node=$NPROC_PER_NODE a.py"
    assert said(check(member, spec(task(instances=2, command=command))).warnings, "tasks.0.command") == ""


def test_a_viewer_cannot_submit(team):
    assert said(check(make_user("viewer", team, Role.VIEWER), spec()).errors, "workspace")


def test_the_local_pool_says_what_it_ignores(team):
    report = check(make_admin(), spec(task("local", run_as_user=0)))
    assert report.errors == report.manifests == []
    assert [each.field for each in report.warnings] == ["tasks.0.image", "tasks.0.run_as_user"]


def test_only_the_owners_clone_keeps_secret_values(team, member):
    source = Job(owner=member, secrets={"HF_TOKEN": "hf_123"})
    clone = spec(secret_env={"HF_TOKEN": None})
    assert check(member, clone, secrets_from=source).spec.secret_env == {"HF_TOKEN": "hf_123"}
    assert said(check(make_user("mate", team), clone, secrets_from=source).errors, "secret_env.HF_TOKEN")


def test_a_silent_cluster_is_reported_as_not_checked(member, monkeypatch):
    monkeypatch.setattr("jobs.submission.preflight.remote.TIME_LIMIT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        Pool.objects.filter(name="gpu").update(
            kubeconfig=kubeconfig(f"https://127.0.0.1:{silent.getsockname()[1]}")
        )
        report = check(member, spec())
    assert report.errors == []
    assert "not checked. No answer came in time" in said(report.warnings, "tasks.0.pool")


@pytest.mark.parametrize(("requested", "passes"), [("500m", True), ("3", False)])
def test_a_namespace_quota_blocks_only_what_it_can_never_hold(requested, passes):
    refusal = (
        f"exceeded quota: q, requested: limits.cpu={requested}, used: limits.cpu=2, limited: limits.cpu=2"
    )
    assert passes_with_time(refusal) is passes
