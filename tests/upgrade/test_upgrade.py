"""What a release stored opens in today's code, and its jobs go on. Keep this for every change of the data."""

import pytest

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import Run, task

CARD = {"resources": {"accelerators": 1}}


def records(console, run):
    return [run.job, run.rows("attempts"), run.timeline(), run.logs()]


def assert_kept(before, after):
    """A later release may add fields."""
    if isinstance(before, dict):
        for name, value in before.items():
            assert_kept(value, after[name])
    elif isinstance(before, list):
        for pair in zip(before, after, strict=True):
            assert_kept(*pair)
    else:
        assert before == after


@pytest.mark.database
def test_jobs_templates_and_logs_outlast_the_upgrade(old, tmp_path):
    old.api.patch("workspaces/default/", json={"secret_env": {"TOKEN": "swordfish"}}).raise_for_status()
    finished = Run(old, task("local", 'echo loss=0.5; echo kept >"$OUTPUT_DIR/model"', **CARD))
    retries = {"limit": 1, "backoff_seconds": 0, "on_user_error": True}
    failed = Run(old, task("local", "echo no; exit 3"), retries=retries)
    deleted = Run(old, task("local", "true", **CARD))
    for run in (finished, failed, deleted):
        run.released()
    old.api.delete(f"jobs/{deleted.id}/").raise_for_status()
    template = old.post("templates/", {"job": finished.id, "name": "usual"})
    retained = Run(old, task("local", "exit 1"), retention={"seconds": 3600})
    retained_until = retained.wait("failed")["retained_until"]
    go = tmp_path / "go"
    running = Run(
        old,
        task("local", f"echo before; until [ -e {go} ]; do sleep 0.1; done; echo after", **CARD),
        time_limit_seconds=3600,
    )
    running.prints("before")
    queued = Run(old, task("local", 'printf %s "$TOKEN" | wc -c', **CARD))
    queued.says("free card")
    before = [records(old, run) for run in (finished, failed)]
    old.stop()

    old.upgrade()
    assert_kept(before, [records(old, run) for run in (finished, failed)])
    assert_kept(template, old.api.get(f"templates/{template['id']}/").json())
    assert old.api.get(f"jobs/{finished.id}/output/").json()["results"][0]["path"] == "model"
    assert (running.job["state"], queued.job["state"]) == ("running", "queued")
    assert old.api.get("pools/local/capacity/").json()["nodes"][0]["free"]["accelerators"] == 0
    assert retained.job["retained_until"] == retained_until
    eventually(lambda: finished.job["metrics"] == {"loss": 0.5})
    eventually(lambda: queued.job["estimate_basis"] == "time_limits")
    counts = "print(Allocation.objects.count(), DeletedJob.objects.get())"
    imports = "from pools.models import Allocation; from jobs.models import DeletedJob; "
    assert old.shell(imports + counts).split() == ["6", deleted.id]

    go.touch()
    assert (running.released()["state"], running.logs()) == ("succeeded", "before\nafter\n")
    assert (queued.released()["state"], queued.logs().strip()) == ("succeeded", "9")
    retained.ask("release")
    assert retained.released()["state"] == "failed"
    eventually(lambda: list((old.data_dir / "logs" / failed.id / "2").glob("*.packed")))
    assert_kept(before, [records(old, run) for run in (finished, failed)])
    assert "Traceback" not in old.output


def test_a_clusters_jobs_go_on_under_the_releases_role(old, new_cluster):
    cluster = new_cluster("b")
    role = cluster.get("role", "trainshed")
    cluster.apply(
        role | {"rules": [rule for rule in role["rules"] if "networkpolicies" not in rule["resources"]]}
    )
    for name in ("one", "two"):
        old.post("pools/", {"name": name, "kubeconfig": cluster.kubeconfig})
    old.api.patch("pools/one/grants/default/", json={"card_quota": 2}).raise_for_status()
    waits = "echo before; until [ -e /tmp/go ]; do sleep 0.2; done; echo after"
    running = Run(old, task("one", waits, instances=2, **CARD))
    running.prints("before", times=2)
    queued = Run(old, task("one", "echo mine", instances=2, **CARD))
    queued.says("quota")
    totals = [node["total"] for node in old.api.get("pools/one/capacity/").json()["nodes"]]
    old.stop()

    old.upgrade()
    assert [node["total"] for node in old.api.get("pools/one/capacity/").json()["nodes"]] == totals
    eventually(lambda: old.shell("from pools.models import Cluster; print(Cluster.objects.count())") == "1\n")
    for instance in running.job["instances"]:
        cluster.kubectl("exec", instance["name"], "--", "touch", "/tmp/go")
    assert running.released()["state"] == queued.released()["state"] == "succeeded"
    assert running.logs(rank=0) == running.logs(rank=1) == "before\nafter\n"  # And none of the filler.
    assert any("Other pods can reach" in each["message"] for each in queued.timeline())
    assert cluster.leftovers() == []
