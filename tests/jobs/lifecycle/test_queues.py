"""Volcano, Kueue and the operators, saying what the real ones said in tests/add_ons."""

import pytest

from jobs.submission import preflight
from pools.kube import Refused
from tests.harness.simulation import task
from tests.jobs.lifecycle.operators.controller import pods_of

GATE = [{"name": "kueue.x-k8s.io/admission"}]


def findings(sim, pool, **fields):
    report = preflight.check(
        sim.user, {"name": "j", "kind": "pytorch", "tasks": [task(pool, cards=1)]} | fields
    )
    return [" ".join(each.message for each in found) for found in (report.errors, report.warnings)]


@pytest.fixture
def volcano(sim):
    sim.server.add("queues", {"metadata": {"name": "default"}})
    return sim.add_pool("volcano", gang="volcano")


@pytest.fixture
def kueue(sim):
    """Its pods are gated, and its queue has a quota for CPU alone."""
    flavors = [{"resources": [{"name": "cpu"}]}]
    queue = {"metadata": {"name": "default"}, "status": {"flavorsReservation": flavors}}
    sim.server.add("localqueues", queue, "default")
    sim.server.admit_pod = lambda pod: pod["spec"].update(schedulingGates=GATE)
    return sim.add_pool("kueue", gang="kueue")


def test_a_job_in_volcanos_queue_says_what_holds_it(sim, volcano):
    job = sim.submit(task("volcano", 2))
    sim.run()
    assert "Volcano has not looked" in sim.reason(job)
    [group] = sim.server.all("podgroups")
    group["status"] = {"phase": "Pending"}
    sim.run(60)
    assert "No scheduler named “volcano”" in sim.reason(job)
    for pod in sim.pods(job):
        pod["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "message": "not ready"}]
    sim.server.add_event(group, "Unschedulable", type="Normal", message="queue resource quota insufficient")
    sim.run(60)
    assert sim.reason(job).endswith("queue resource quota insufficient")


def test_a_missing_queue_or_class_blocks_a_job_and_a_priority_without_classes_is_named(sim, volcano):
    assert "name no priority classes" in findings(sim, "volcano", priority=-1)[1]
    sim.add_pool("other", gang="volcano", queue="night", priority_classes={"low": -100})
    errors = findings(sim, "other")[0]
    assert "Queue “night” does not exist" in errors and "PriorityClass “low” does not exist" in errors


def test_a_job_in_kueues_queue_shows_its_workloads_message(sim, kueue):
    assert "no quota for nvidia.com/gpu" in findings(sim, "kueue")[1]
    job = sim.submit(task("kueue", 2))
    sim.run()
    name = sim.pods(job)[0]["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"]
    condition = {"type": "QuotaReserved", "status": "False", "message": "insufficient unused quota for cpu"}
    sim.server.add(
        "workloads", {"metadata": {"name": name}, "status": {"conditions": [condition]}}, "default"
    )
    sim.run(60)
    assert sim.reason(job).endswith("insufficient unused quota for cpu")


def test_a_job_never_skips_a_queue_that_kueue_stopped_watching(sim, kueue):
    job = sim.submit(task("kueue"))
    sim.server.admit_pod = lambda pod: None
    assert "integrations.frameworks" in findings(sim, "kueue")[0]
    sim.run()
    assert (sim.state(job), sim.pods(job)) == ("failed", [])


def test_a_webhook_that_is_down_blocks_no_job(sim, gpu):
    def fail(_pod):
        raise Refused(500, "failed calling webhook")

    sim.server.admit_pod = fail
    errors, warnings = findings(sim, "gpu")
    assert not errors and "not checked. failed calling webhook" in warnings


def test_an_ascendjob_whose_operator_makes_no_group_gets_ours_even_after_its_pods(sim, volcano):
    sim.add_pool("mindx", operator="ascendjob", gang="volcano")
    sim.submit(task("mindx", 2))
    sim.run()
    [resource] = sim.server.all("ascendjobs")
    assert sim.server.all("podgroups") == []
    resource["status"] = {"replicaStatuses": {"Master": {}}}
    for pod in pods_of(resource):
        sim.server.add("pods", pod | {"status": {"phase": "Pending"}}, "default")
    sim.run(30)
    [group] = sim.server.all("podgroups")
    assert group["metadata"]["ownerReferences"][0]["uid"] == resource["metadata"]["uid"]


def test_an_operator_that_does_nothing_or_is_refused_its_pods_is_told_apart(sim, gpu):
    sim.add_pool("kubeflow", operator="pytorchjob")
    job = sim.submit(task("kubeflow", 2))
    sim.run(60)
    assert "has not taken up the PyTorchJob" in sim.reason(job)
    message = 'Error creating: pods "a" is forbidden: violates PodSecurity'
    sim.server.add_event(sim.server.all("pytorchjobs")[0], "FailedCreatePod", message=message)
    sim.run(60)
    assert sim.state(job) == "failed" and "violates PodSecurity" in job.reason


def test_nodes_with_their_accelerators_own_taint_take_jobs(sim):
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    sim.server.add_node("n1")["spec"]["taints"] = [taint]
    sim.add_pool()
    job = sim.submit(task(cards=1))
    sim.run()
    assert sim.state(job) == "running"
    assert sim.pods(job)[0]["spec"]["tolerations"][0]["key"] == "nvidia.com/gpu"
