"""A job's life under each operator and scheduler."""

import pytest

from tests.add_ons.site import QUOTA
from tests.jobs.lifecycle.runs import AMPLE_GRACE, FOREVER, SAVES_ON_SIGTERM

# Rank 0 answers at the address that the variables name.
MEET = """\
if [ $RANK = 0 ]; then nc -l -p $MASTER_PORT -e echo met
else until nc $MASTER_ADDR $MASTER_PORT </dev/null; do sleep 1; done; fi
echo rank $RANK of $WORLD_SIZE, node $PET_NODE_RANK of $PET_NNODES, \\
  $PET_NPROC_PER_NODE each, ${LOCAL_RANK-unset}
"""


def test_the_instances_find_each_other_and_the_job_succeeds(site):
    run = site.run(MEET, accelerators=2)
    run.wait("succeeded")
    expected = {"met", *(f"rank {rank} of 2, node {rank} of 2, 2 each, unset" for rank in range(2))}
    assert expected <= set(run.logs().splitlines())


def test_a_failed_rank_is_named(site):
    run = site.run("[ $RANK = 0 ] || exit 3; sleep 600")
    assert "worker-0" in run.wait("failed")["reason"]
    assert run.instance(1)["exit_code"] == 3


def test_stop_gives_time_to_save(site):
    run = site.run(SAVES_ON_SIGTERM, stop_grace_seconds=AMPLE_GRACE)
    run.prints("up\n", 2)
    run.ask("stop")
    run.wait("stopped")
    assert run.logs().count("saved\n") == 2


def test_a_deleted_pod_is_retried_as_a_whole_job(site):
    run = site.run(f"[ $TRAINSHED_ATTEMPT = 2 ] || {{ {FOREVER}; }}", retries={"limit": 1})
    run.prints("up\n", 2)
    site.cluster.kubectl("delete", "pod", run.instance(1)["name"], "--now", "--wait=false")
    run.wait("succeeded")
    assert run.logs(attempt=1).count("up\n") == 2
    assert "deleted" in str(run.rows("attempts"))


def test_a_job_waits_in_the_queue_for_the_true_reason_and_priority_decides(site):
    if not site.gang:
        pytest.skip("has no queue but Trainshed's own")
    reason = {"volcano": "queue resource quota insufficient", "kueue": f"quota for {site.accelerator}"}[
        site.gang
    ]
    everything = {"accelerators": QUOTA // 2}
    first = site.run(FOREVER, **everything)
    first.prints("up\n", 2)
    ordinary = site.run(FOREVER, **everything)
    assert ordinary.says(reason)["state"] == "starting"
    urgent = site.run("true", priority=5, **everything)
    urgent.says(reason)
    first.ask("stop")
    urgent.wait("succeeded")
    ordinary.prints("up\n", 2)
    assert urgent.job["started_at"] < ordinary.job["started_at"]


def test_a_refusal_that_no_dry_run_shows_ends_the_job_with_its_words(site):
    assert "not on a Friday" in site.run("true", name="refused").wait("failed")["reason"]


def test_the_check_up_starts_a_job_and_removes_it(site):
    checks = site.check_up()
    assert [each for each in checks if each["result"] == "error"] == []
    assert [each["result"] for each in checks if each["topic"] == "Trial job"] == ["ok"], checks
    assert "check-up" not in site.cluster.kubectl("get", f"pods,services,configmaps,{site.kinds}", "-o=name")
