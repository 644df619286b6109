"""A Ray job that loses workers, on simulated clusters."""

import pytest

from jobs.models import Event, NodeFault
from jobs.planning.render.labels import BARRIER
from jobs.submission import actions
from jobs.submission.importers import export_manifests
from pools.models import Federation
from tests.harness.simulation import task


def pod_of(sim, job, ending):
    (pod,) = (each for each in sim.pods(job) if each["metadata"]["name"].endswith(ending))
    return pod


def names(sim, job):
    return sorted(each["metadata"]["name"].partition(f"{job.pk}-1-")[2] for each in sim.pods(job))


def timeline(job):
    return " ".join(each.reason for each in job.events.filter(source=Event.Source.TIMELINE).order_by("pk"))


def crash(sim, job, ending):
    sim.server.exit(pod_of(sim, job, ending), 1)
    sim.run()


@pytest.fixture
def start(sim, gpu):
    def start(*tasks, **fields):
        job = sim.submit(*tasks or [task(instances=3)], kind="ray", **fields)
        sim.run()
        assert sim.state(job) == "running"
        return job

    return start


def test_a_lost_worker_is_replaced_and_the_others_are_left_alone(sim, start):
    job = start()
    head = pod_of(sim, job, "head-0")
    crash(sim, job, "worker-1")
    sim.server.delete(pod_of(sim, job, "worker-0"))
    sim.run(10)

    assert names(sim, job) == ["head-0", "worker-0-r1", "worker-1-r1"]
    assert pod_of(sim, job, "head-0")["metadata"]["uid"] == head["metadata"]["uid"]
    assert pod_of(sim, job, "worker-1-r1")["metadata"]["annotations"][BARRIER] == head["status"]["podIP"]
    assert sim.reason(job) == "Every instance is running."
    assert "worker-1 ended with exit code 1." in timeline(job)
    assert "worker-0-r1 replaces a lost worker (2 of at most 3)." in timeline(job)
    assert timeline(job).endswith("Every instance is running again.")
    assert "worker-1-r1" not in export_manifests(job)

    sim.server.exit(head, 0)
    sim.run(10)
    assert (sim.state(job), job.attempt_number, sim.leftovers(job)) == ("succeeded", 1, [])


def test_a_lost_pod_stays_until_its_log_is_stored(sim, start):
    job = start()
    sim.reads_logs = False
    crash(sim, job, "worker-1")
    assert "worker-1" in names(sim, job)
    assert sim.reason(job).startswith("It runs on while rank 2 is replaced.")
    sim.reads_logs = True
    sim.run()
    assert "worker-1-r1" in names(sim, job)
    assert not job.latest_attempt.instances.get(rank=2).logs_drained


def test_one_loss_too_many_fails_the_attempt_and_the_next_counts_anew(sim, start):
    job = start(replacements=1, retries={"limit": 1, "on_user_error": True})
    crash(sim, job, "worker-0")
    crash(sim, job, "worker-0-r1")
    sim.run(30)
    assert "More workers were lost than this job may replace (1)." in timeline(job)
    assert job.attempts.first().reason.endswith("worker-0-r1 ended with exit code 1.")
    crash(sim, job, "worker-0")
    assert (sim.state(job), job.attempt_number) == ("running", 2)


@pytest.mark.parametrize(("role", "fields"), [("head-0", {}), ("worker-0", {"replacements": 0})])
def test_what_may_not_be_replaced_fails_the_job(sim, start, role, fields):
    job = start(**fields)
    crash(sim, job, role)
    sim.run(30)
    assert (sim.state(job), sim.leftovers(job)) == ("failed", [])


def test_a_waiting_job_does_not_take_the_lost_workers_room(sim, start):
    cards = sum(int(node["status"]["allocatable"]["nvidia.com/gpu"]) for node in sim.server.all("nodes"))
    job, waiting = start(task(instances=cards // 4, cards=4)), sim.submit(task(cards=4))
    sim.reads_logs = False
    crash(sim, job, "worker-0")
    sim.run(300, every=60)
    sim.reads_logs = True
    sim.run(10)
    assert (sim.reason(job), sim.state(waiting)) == ("Every instance is running.", "queued")


def without_room(sim, job):
    sim.server.quota = {"pods": 2}
    crash(sim, job, "worker-1")
    assert "exceeded quota" in sim.reason(job)


def test_a_refused_replacement_is_tried_again(sim, start):
    job = start()
    without_room(sim, job)
    sim.server.quota = {}
    sim.run(20)
    assert sim.reason(job) == "Every instance is running."


def test_a_replacement_that_never_runs_fails_the_job_at_the_start_deadline(sim, start):
    job = start(start_deadline_seconds=100)
    without_room(sim, job)
    sim.run(90, every=30)
    assert sim.state(job) == "running"
    sim.run(30)
    assert sim.reason(job).startswith("A lost worker's replacement was not running after 100 s.")
    assert (job.state, sim.leftovers(job)) == ("failed", [])


@pytest.mark.parametrize("result", ["stopped", "succeeded"])
@pytest.mark.parametrize("log_is_stored", [True, False])
def test_a_job_may_end_while_a_place_is_empty(sim, start, result, log_is_stored):
    job = start()
    sim.reads_logs, sim.server.quota = log_is_stored, {"pods": 2}
    crash(sim, job, "worker-1")
    if result == "stopped":
        actions.stop(sim.user, job)
    else:
        sim.server.exit(pod_of(sim, job, "head-0"), 0)
    sim.run()
    sim.reads_logs, sim.server.quota = True, {}
    sim.run(20)
    assert (sim.state(job), sim.leftovers(job)) == (result, [])


def test_a_pod_on_a_lost_node_is_removed_by_force_and_its_node_is_noted(sim, start):
    job = start(stop_grace_seconds=10)
    lost = pod_of(sim, job, "worker-1")
    lost["status"]["reason"] = "NodeLost"
    sim.server.run_kubelets = lambda: None
    sim.run(30)
    assert "worker-1" in names(sim, job)
    sim.run(20)
    assert "worker-1-r1" in names(sim, job)
    assert NodeFault.objects.count() == 1


def test_the_other_cluster_admits_the_replacements_address(sim, start, gpu):
    far = sim.servers["b"]
    far.add_node("b1", cpu="64", memory="256Gi")
    Federation.objects.create(name="both").pools.set([gpu, sim.add_pool("far", "b")])
    job = start(task(), task("far"), federation="both")
    far.exit(pod_of(sim, job, "worker-0"), 1)
    far.start, start_pod = lambda pod: (start_pod(pod), pod["status"].update(podIP="10.9.9.9")), far.start
    sim.run()
    (policy,) = sim.server.all("networkpolicies")
    assert {"ipBlock": {"cidr": "10.9.9.9/32"}} in policy["spec"]["ingress"][0]["from"]
