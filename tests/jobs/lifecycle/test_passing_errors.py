"""One request to the cluster fails, and the next would work."""

import pytest

from pools.kube import Refused, Unreachable
from pools.models import Federation
from tests.harness.simulation import task

SERVER_ERROR = Refused(500, "etcdserver: request timed out")


@pytest.fixture
def fail_once(sim, monkeypatch):
    """Returns a list that holds the error until a request has met it."""

    def arrange(method, part_of_path, error=SERVER_ERROR):
        answer, errors = sim.server.request, [error]

        def request(asked, path, body):
            with sim.server.lock:
                if errors and asked == method and part_of_path in path:
                    raise errors.pop()
            return answer(asked, path, body)

        monkeypatch.setattr(sim.server, "request", request)
        return errors

    return arrange


def test_pods_keep_their_finalizers_when_another_of_the_job_could_not_be_made(sim, gpu, fail_once):
    job = sim.submit(task(instances=3))
    errors = fail_once("POST", "/pods", Unreachable("No answer."))
    sim.run(10)
    assert (sim.state(job), errors) == ("running", [])
    assert [pod["metadata"]["finalizers"] for pod in sim.pods(job)] == [["trainshed/result"]] * 3


def test_a_job_across_pools_keeps_its_network_policy(sim, gpu, fail_once):
    sim.servers["b"].add_node("m1")
    Federation.objects.create(name="both").pools.add(gpu, sim.add_pool("far", cluster="b"))
    job = sim.submit(task(), task("far"), federation="both")
    errors = fail_once("PATCH", "/networkpolicies/")
    sim.run(10)
    assert (sim.state(job), errors) == ("running", [])
    [policy], [near, far] = sim.server.all("networkpolicies"), sim.pods(job)
    assert {"ipBlock": {"cidr": f"{far['status']['podIP']}/32"}} in policy["spec"]["ingress"][0]["from"]
    assert "trainshed/gate" in near["metadata"]["annotations"]


def test_a_slow_pull_outlasts_an_error_in_reading_its_events(sim, gpu, fail_once):
    job = sim.submit()
    sim.step()
    [pod] = sim.pods(job)
    sim.server.set_state(pod, "Pending", {"waiting": {"reason": "ErrImagePull", "message": "no answer"}})
    sim.server.add_event(pod, "Failed")
    sim.run(10)
    sim.server.add_event(pod, "Pulling")
    sim.run(180, every=60)
    errors = fail_once("GET", "/events")
    sim.run(10)
    assert (sim.state(job), errors) == ("starting", [])


def test_a_retry_does_not_wait_for_a_pod_whose_deletion_failed(sim, gpu, fail_once):
    gpu.storage.create(name="data", type="host", path="/srv").workspaces.add(sim.workspace)
    job = sim.submit(task(output={"storage": "data"}), retries={"limit": 1}, start_deadline_seconds=60)
    sim.step()
    [pod] = sim.pods(job)
    sim.server.set_state(pod, "Pending", {"waiting": {"reason": "ContainerCreating"}})
    errors = fail_once("DELETE", "/pods/")
    sim.run(180, every=30)
    assert (sim.state(job), job.attempt_number, errors) == ("running", 2, [])
