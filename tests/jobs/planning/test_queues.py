"""What puts a job into Volcano's or Kueue's queue, and what an operator is given."""

import pytest

from jobs.planning.render import render
from jobs.planning.render.samples import samples
from tests.jobs.planning.plans import JOB_ID, plan_of, rendered, snapshot, task

STEM = f"run-{JOB_ID}-1"
SIZE = {"cpu": "1500m", "memory": "1Gi", "accelerators": 2}
VOLCANO = {"gang": "volcano", "scheduler_name": "volcano", "queue": "nlp"}
CLASSES = {"low": -100, "high": 50}


def plan_in(instances=3, priority=0, **pool):
    return plan_of(task(instances=instances, resources=SIZE), pools=[snapshot(**pool)], priority=priority)


def templates(resource):
    roles = resource["spec"].get("pytorchReplicaSpecs") or resource["spec"]["replicaSpecs"]
    return [role["template"] for role in roles.values()]


def test_a_volcano_group_has_every_instance_and_all_that_they_request():
    plan = plan_of(task(instances=3, resources=SIZE), pools=[snapshot(**VOLCANO)], min_available=1)
    requests = {"cpu": "4500m", "memory": str(3 * 1024**3), "nvidia.com/gpu": "6"}
    assert rendered(plan, "PodGroup")[0]["spec"] == {"minMember": 3, "minResources": requests, "queue": "nlp"}
    for pod in rendered(plan):
        assert pod["spec"]["schedulerName"] == "volcano"
        assert pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] == STEM


def test_a_dry_run_names_no_group_that_does_not_exist_yet():
    plan = plan_in(operator="pytorchjob", **VOLCANO)
    pods = [each for each in samples(plan, "gpu", render(plan, "gpu")) if each["kind"] == "Pod"]
    assert len(pods) == 2 and "group-name" not in str(pods)


@pytest.mark.parametrize("operator", ["", "pytorchjob", "ascendjob"])
def test_pods_join_a_kueue_group_whoever_makes_them(operator):
    plan = plan_in(gang="kueue", operator=operator)
    for pod in templates(render(plan, "gpu")[-1]) if operator else rendered(plan):
        assert pod["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "default"
        assert pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] == STEM
        assert pod["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-total-count"] == "3"


@pytest.mark.parametrize(("priority", "name"), [(-100, "low"), (49, "low"), (50, "high")])
def test_a_priority_becomes_the_highest_class_that_it_reaches(priority, name):
    volcano = plan_in(priority=priority, priority_classes=CLASSES, **VOLCANO)
    assert rendered(volcano, "PodGroup")[0]["spec"]["priorityClassName"] == name
    kueue = plan_in(priority=priority, priority_classes=CLASSES, gang="kueue")
    assert rendered(kueue)[0]["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] == name


def test_a_pytorchjob_leaves_the_processes_to_us_and_its_master_has_a_name_at_once():
    plan = plan_in(operator="pytorchjob")
    assert rendered(plan, "PyTorchJob")[0]["spec"].keys() == {"runPolicy", "pytorchReplicaSpecs"}
    [service] = rendered(plan, "Service")
    assert service["metadata"]["name"] == f"{STEM}-master-0" and "clusterIP" not in service["spec"]


def test_an_ascendjob_needs_no_volcano_and_only_its_leader_takes_the_port():
    [resource] = rendered(plan_in(operator="ascendjob", profile="ascend-roce"), "AscendJob")
    assert "volcano" not in str(resource) and "schedulingPolicy" not in resource["spec"]["runPolicy"]
    assert ["ports" in each["spec"]["containers"][0] for each in templates(resource)] == [True, False]


def test_short_names_use_the_clusters_own_domain():
    plan = plan_of(task(instances=2), kind="mpi", pools=[snapshot(cluster_domain="k8s.corp")])
    assert rendered(plan)[0]["spec"]["dnsConfig"]["searches"] == [f"{STEM}.team.svc.k8s.corp"]
