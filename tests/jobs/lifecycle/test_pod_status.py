"""Statuses that the lab cannot be made to give, such as a lost node's."""

import pytest

from jobs.lifecycle.drivers.pod_status import pod_to_status
from jobs.watcher.events import to_event

RUNNING = {"running": {"startedAt": "2030-01-01T00:00:00Z"}}


def ended(code, reason="Error", message=""):
    return {"terminated": {"exitCode": code, "reason": reason, "message": message}}


def waiting(reason):
    return {"waiting": {"reason": reason}}


def disruption(reason):
    return {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]}


def sight(main=None, init=None, **status):
    containers = [{"name": "a-proxy", "state": RUNNING}, {"name": "main", "state": main}] if main else []
    pod = {
        "metadata": {"name": "p", "uid": "u"},
        "spec": {
            "nodeName": "n",
            "containers": [{"name": "main", "resources": {"limits": {"memory": "1Gi"}}}],
        },
        "status": {
            "phase": "Running",
            "containerStatuses": containers,
            "initContainerStatuses": [{"name": "code", "state": init}] if init else [],
            **status,
        },
    }
    return pod_to_status(pod, "main")


@pytest.mark.parametrize(
    ("seen", "state", "words"),
    [
        (sight(ended(137, "OOMKilled")), "failed", "its limit is 1Gi"),
        (sight(ended(0, "OOMKilled")), "failed", "its limit is 1Gi"),
        (sight(ended(137)), "failed", "SIGKILL (exit code 137)"),
        (sight(ended(255)), "failed", "exit code 255"),
        (sight(ended(128, "StartError", "no /bin/sh")), "failed", "could not be started: no /bin/sh"),
        (sight(waiting("InvalidImageName")), "failed", "image name"),
        (sight(waiting("CreateContainerConfigError")), "pending", "cannot be set up"),
        (sight(waiting("PodInitializing"), RUNNING), "pending", "fetching its code"),
        (sight(waiting("PodInitializing"), waiting("ErrImagePull")), "pending", "cannot be pulled"),
        (sight(init=ended(1, message="No ref x.\n"), phase="Failed"), "failed", "be prepared: No ref x."),
        (sight(RUNNING, **disruption("DeletionByTaintManager")), "failed", "node n, which ran p, was lost"),
        (sight(RUNNING, **disruption("PreemptionByScheduler")), "failed", "give way"),
        (
            sight(ended(137), reason="Evicted", message="The node was low on memory."),
            "failed",
            "evicted from node n",
        ),
        (
            sight(reason="Evicted", message="usage exceeds the total limit of containers"),
            "failed",
            "local disk",
        ),
        (sight(phase="Failed", reason="UnexpectedAdmissionError"), "failed", "turned p away"),
    ],
)
def test_a_pods_trouble_is_put_in_words(seen, state, words):
    assert seen.state == state and words in seen.why.sentence


def test_a_sidecar_that_runs_on_does_not_hold_up_success():
    seen = sight(ended(0, "Completed"))
    assert (seen.state, seen.alive) == ("succeeded", False)


def test_the_commit_is_read_from_a_fetch_that_succeeded():
    assert sight(RUNNING, ended(0, message="a" * 40 + "\n")).commit == "a" * 40
    assert sight(init=ended(1, message="a" * 40)).commit == ""


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("run-abcdefghij-2-worker-10", ("abcdefghij", 2)),
        ("experiment-pretrained-1-abcdefghij-3-scheduler-0", ("abcdefghij", 3)),
        ("run-abcdefghij-1", ("abcdefghij", 1)),
        ("coredns-5d78c9869d-x7k2p", None),
    ],
)
def test_an_event_finds_its_job_by_the_objects_name(name, owner):
    item = {
        "metadata": {"uid": "u", "creationTimestamp": "2030-01-01T00:00:00Z"},
        "involvedObject": {"name": name},
    }
    event = to_event(item, "a")
    assert (event and (event.job_id, event.attempt_number)) == owner
