"""Jobs on a real cluster, from start to clean-up. Those that share a pool are submitted side by side."""

import time

import pytest

from jobs.planning.render import labels
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import AMPLE_GRACE, FOREVER, PYTHON, SAVES_ON_SIGTERM, Run, evict, task

pytestmark = pytest.mark.cluster
HOG = "python3 -c \"b'x' * 500_000_000\""


@pytest.fixture(scope="module")
def runs(console, pool_a):
    def run(command, instances=1, job=None, **fields):
        return Run(console, task(pool_a, command, instances, **fields), **(job or {}))

    small = {"image": PYTHON, "resources": {"memory": "64Mi"}}
    return {
        "pair": run(
            'echo "$MASTER_ADDR $(hostname -i) $TOKEN"',
            2,
            {"name": "图像分类 v2", "secret_env": {"TOKEN": "t"}},
        ),
        "text": run("echo '$(NOTE)' \\\r\n  \"$NOTE\"\r\n", job={"name": "7b-run", "env": {"NOTE": "a$$b"}}),
        "stranger": run(
            "python3 -c 'import getpass; getpass.getuser()' "
            "&& mkdir -p ~/.cache/x && head -c 200M /dev/zero >/dev/shm/x",
            image=PYTHON,
            run_as_user=54321,
        ),
        "oom": run(HOG, **small),
        "killed": run("sh -c 'kill -KILL $$'; exit $?"),
        "saves": run(SAVES_ON_SIGTERM, job={"stop_grace_seconds": AMPLE_GRACE}),
        "deaf": run(f"trap '' TERM; {FOREVER}", job={"stop_grace_seconds": 2}),
        "evicted": run(FOREVER, 3),
        "deleted": run(FOREVER, 2),
        "retained": run(f'[ "$NODE_RANK" = 0 ] || exit 4; {FOREVER}', 2, {"retention": {"seconds": 600}}),
    }


def test_a_job_leaves_its_logs_events_and_digest_but_nothing_in_the_cluster(runs, cluster_a):
    run = runs["pair"]
    job = run.released()
    assert (job["state"], job["name"]) == ("succeeded", "图像分类 v2")
    leader, worker = (run.logs(rank=rank).split() for rank in (0, 1))
    assert leader[0] == leader[1] == worker[0] != worker[1]
    assert worker[2] == "t"
    assert all(each["node"] and each["image_digest"].startswith("sha256:") for each in job["instances"])
    eventually(lambda: any(each["title"] == "Scheduled" for each in run.rows("events")))
    assert cluster_a.leftovers(run.id) == []


def test_dollars_and_line_ends_reach_the_shell_as_typed(runs):
    runs["text"].wait("succeeded")
    assert runs["text"].logs() == "$(NOTE) a$$b\n"


def test_a_user_without_an_account_has_a_name_a_home_and_shared_memory(runs):
    runs["stranger"].wait("succeeded")


def test_only_a_memory_kill_names_the_limit(runs):
    assert "its limit is 64Mi" in runs["oom"].wait("failed")["reason"]
    reason = runs["killed"].wait("failed")["reason"]
    assert "exit code 137" in reason and "memory" not in reason


def test_sigterm_reaches_the_child_of_a_two_line_command(runs):
    saves, deaf = runs["saves"], runs["deaf"]
    for run in (saves, deaf):
        run.prints("up")
        run.ask("stop")
    assert saves.released()["state"] == deaf.released()["state"] == "stopped"
    assert "saved" in saves.logs()
    assert deaf.instance(0)["exit_code"] == 137


def test_a_pod_that_is_evicted_or_deleted_is_a_disruption_and_never_comes_back(runs, cluster_a):
    evicted, deleted = runs["evicted"], runs["deleted"]
    evicted.prints("up", 3)
    deleted.prints("up", 2)
    evict(cluster_a, evicted.instance(1)["name"])
    cluster_a.kubectl("delete", "pod", deleted.instance(0)["name"], "--force", "--grace-period=0")

    assert f"disrupted: {evicted.instance(1)['name']} was evicted" in evicted.released()["reason"]
    assert evicted.states() == ["stopped", "failed", "stopped"]
    assert f"disrupted: {deleted.instance(0)['name']} was deleted" in deleted.released()["reason"]
    assert deleted.logs().count("up\n") == 2
    assert cluster_a.leftovers(evicted.id) == cluster_a.leftovers(deleted.id) == []


def test_a_retained_job_has_its_result_while_its_containers_can_still_be_entered(runs, cluster_a):
    run = runs["retained"]
    assert "exit code 4" in run.wait("failed")["reason"]
    eventually(lambda: run.states() == ["stopped", "failed"])
    for rank in (0, 1):
        assert cluster_a.kubectl("exec", run.instance(rank)["name"], "--", "echo", "in") == "in\n"
    run.ask("release")
    assert run.released()["state"] == "failed"
    assert cluster_a.leftovers(run.id) == []


def test_an_image_that_cannot_be_pulled_shows_at_once_and_fails_later(console, pool_a):
    absent = task(pool_a, "true", image="lab/absent:1", pull_policy="Never")
    began = time.monotonic()
    patient = Run(console, absent)
    job = patient.says("cannot be pulled")
    assert job["state"] == "starting" and "lab/absent:1" in job["reason"]
    patient.ask("stop")

    # A start deadline shortens the grace period. It leaves the node more time than it has just needed.
    hasty = Run(console, absent, start_deadline_seconds=3 + int(3 * (time.monotonic() - began)))
    assert "cannot be pulled" in hasty.wait("failed")["reason"]


def test_a_refusal_reaches_the_job_and_its_first_pod_is_removed(console, new_cluster, new_pool):
    cluster = new_cluster("a")
    cluster.kubectl("create", "quota", "one-pod", "--hard=pods=1")
    eventually(lambda: cluster.get("quota", "one-pod")["status"].get("used"))
    run = Run(console, task(new_pool(cluster), FOREVER, 2))
    job = run.released()
    assert job["state"] == "failed" and "exceeded quota: one-pod" in job["reason"]
    assert "up\n" not in run.logs()
    assert cluster.leftovers(run.id) == []


def test_orphans_are_removed_but_not_what_belongs_to_another_installation(console, runs, cluster_a, pool_a):
    live = Run(console, task(pool_a, FOREVER))
    live.wait("running")
    ours = cluster_a.get("pod", live.instance(0)["name"])["metadata"]["labels"] | {labels.JOB: "aaaaaaaaaa"}
    for name, marks in (("orphan", ours), ("foreign", ours | {labels.INSTALLATION: "another"})):
        cluster_a.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "labels": marks}})
    # A change of settings starts the pool's watches again, and with them the search for orphans.
    console.api.patch(f"pools/{pool_a}/", json={"description": "changed"}).raise_for_status()
    eventually(lambda: cluster_a.get("secret", "orphan") is None)
    assert cluster_a.get("secret", "foreign")
    assert live.job["state"] == "running"
    live.ask("stop")
    assert live.released()["state"] == "stopped"
