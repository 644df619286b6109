"""Pools that are set up wrongly, and what one add-on alone does."""

import json

import pytest

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, PYTHON, Run, task


def findings(site, result):
    return " ".join(
        f"{each['message']} {each['mend']}" for each in site.check_up() if each["result"] == result
    )


def change(site, **settings):
    site.console.api.patch(f"pools/{site.pool}/", json=settings).raise_for_status()


def change_profile(site, **settings):
    path = f"profiles/{site.pool}/"
    settings = site.console.api.get(path).json()["settings"] | settings
    site.console.api.patch(path, json={"settings": settings}).raise_for_status()


@pytest.mark.parametrize("gang", ["volcano", "kueue"])
def test_a_missing_queue_or_priority_class_is_named(new_site, gang):
    site = new_site(gang=gang)
    change(site, priority_classes={"no-such-class": 5})
    assert "no-such-class" in site.errors("true", priority=5)
    change(site, queue="no-such-queue")
    said = findings(site, "error")
    assert "no-such-queue” does not exist" in said and "no-such-class” does not exist" in said


def test_a_scheduler_name_that_nothing_answers_to_is_named(new_site):
    site = new_site(gang="volcano")
    change(site, scheduler_name="vulcano")
    assert "vulcano" in findings(site, "error")


def test_a_resource_that_kueue_has_no_quota_for_is_named(new_site):
    site = new_site(gang="kueue")
    size = {"cpu": "50m", "ephemeral_storage": "1Gi"}
    site.runs.append(Run(site.console, task(site.pool, "true", resources=size)))
    site.runs[0].says("ephemeral-storage")


@pytest.mark.parametrize("operator", ["", "pytorchjob", "ascendjob"])
def test_kueue_taking_its_quota_back_is_no_fault_of_the_program(new_site, operator):
    site = new_site(operator, "kueue")
    run = site.run(FOREVER)
    run.prints("up\n", 2)
    drain = json.dumps({"spec": {"stopPolicy": "HoldAndDrain"}})
    site.cluster.kubectl("patch", "clusterqueue", site.queue, "--type=merge", "-p", drain)
    assert "ClusterQueue is stopped" in run.wait("failed")["reason"]


def test_kubeflows_workers_outwait_a_master_that_is_slow_to_start(new_site):
    """The operator's init container gives up on a Master whose name does not resolve."""
    site = new_site("pytorchjob")
    late = {
        "name": "late",
        "image": "lab/busybox:1",
        "command": ["sh", "-c", "case $HOSTNAME in *master*) sleep 40; esac"],
    }
    change_profile(site, pod_patch={"spec": {"initContainers": [late]}})
    run = site.run("true")
    eventually(lambda: "init container late" in run.instance(0)["reason"])
    run.wait("succeeded")


@pytest.mark.parametrize("kind", ["tensorflow", "mindspore"])
def test_the_ascend_operator_runs_the_other_frameworks(new_site, kind):
    site = new_site("ascendjob", "volcano")
    run = site.run(
        "echo $TRAINSHED_RANK: $CM_RANK$MS_NODE_RANK of $CM_WORKER_SIZE$MS_WORKER_NUM",
        kind=kind,
        accelerators=2,
    )
    run.wait("succeeded")
    ranks = [0, 1] if kind == "tensorflow" else [0, 0, 1]  # MindSpore's first is its Scheduler.
    assert sorted(run.logs().splitlines()) == [f"{index}: {rank} of 4" for index, rank in enumerate(ranks)]


def test_an_ascendjob_shares_nodes_on_the_host_network_and_finds_its_rank_table(new_site):
    site = new_site("ascendjob", "volcano")
    listed = {"server_id": "10.0.0.1", "devices": [{"device_id": "0", "device_ip": "192.168.0.1"}]}
    plugin = {"annotations": {"test/npus": json.dumps(listed)}, "rank_table_annotation": "test/npus"}
    change_profile(site, host_network=True, **plugin)
    run = site.run("cat /user/serverid/devindex/config/hccl.json; echo", instances=3)
    run.wait("succeeded")
    tables = [json.loads(line)["server_list"][0]["device"] for line in run.logs().splitlines()]
    assert [[each["rank_id"] for each in devices] for devices in tables] == [["0", "1", "2"]] * 3


@pytest.mark.parametrize("gang", ["volcano", "kueue"])
def test_an_mpi_job_with_its_launcher_passes_through_a_queue(new_site, gang):
    run = new_site(gang=gang).run("mpirun hostname", kind="mpi", image=PYTHON)
    run.wait("succeeded")
    assert sorted(run.logs().split()) == [each["name"] for each in run.job["instances"]]


def test_where_policies_are_enforced_only_a_jobs_own_instances_reach_it(new_site):
    site = new_site()
    [isolation] = (each for each in site.check_up() if each["topic"] == "Network isolation")
    if "does not enforce" in isolation["message"]:
        pytest.skip("the cluster has no network plugin that enforces NetworkPolicies")
    assert isolation["result"] == "ok"
    call = "nc -w 3 %s 9000 </dev/null"
    server = site.run(
        "[ $RANK = 0 ] && exec nc -ll -p 9000 -e echo hello\n"
        f"until {call % '$MASTER_ADDR'}; do sleep 1; done; sleep 600",
        accelerators=0,
    )
    server.prints("hello\n")
    address = eventually(lambda: site.cluster.get("pod", server.instance(0)["name"])["status"]["podIP"])
    stranger = site.run(f"{call % address} || echo kept out", accelerators=0, one_per_node=False)
    stranger.wait("succeeded")
    assert stranger.logs().count("kept out\n") == 2
