"""Reads a pod as Kubernetes reports it. Only the training container's result counts, never a sidecar's."""

import re
from dataclasses import replace
from datetime import datetime

from jobs.lifecycle.sighting import Sighting, exit_reason
from jobs.reasons import Reason, because
from jobs.states import InstanceState

MESSAGE_LIMIT = 1000
COMMIT = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
WAITING_REASONS = {
    "ErrImagePull": "image_pull",
    "ImagePullBackOff": "image_pull",
    "ErrImageNeverPull": "image_pull",
    "ImageInspectError": "image_pull",
    "RegistryUnavailable": "image_pull",
    "InvalidImageName": "image_invalid",
    "CreateContainerConfigError": "container_config",
    "CreateContainerError": "container_config",
    "RunContainerError": "container_config",
}
DISRUPTIONS = {
    "PreemptionByScheduler": "preempted",
    "DeletionByTaintManager": "node_lost",
    "DeletionByPodGC": "node_lost",
    "Preempting": "preempted",
    "NodeLost": "node_lost",
    "Evicted": "evicted",
    "Shutdown": "evicted",
    "Terminated": "evicted",
}
OWN_DISK_LIMIT = re.compile(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit")


def pod_to_sighting(pod: dict, container: str) -> Sighting:
    status = pod.get("status", {})
    main = container_status(pod, container)
    running, ended = (main.get("state", {}).get(state) for state in ("running", "terminated"))
    seen = Sighting(
        uid=pod["metadata"]["uid"],
        alive=running is not None and status.get("phase") not in ("Succeeded", "Failed"),
        node=pod["spec"].get("nodeName", ""),
        address=status.get("podIP", ""),
        image_digest=main.get("imageID", "").rpartition("@")[2],
        commit=_commit(status),
        exit_code=ended["exitCode"] if ended else None,
        started_at=_time(running or ended, "startedAt"),
        finished_at=_time(ended, "finishedAt"),
    )
    if why := _disruption(pod):
        return replace(seen, state=InstanceState.FAILED, why=why)
    if ended:
        why = _end(pod, container, ended)
        return replace(seen, state=InstanceState.FAILED if why.code else InstanceState.SUCCEEDED, why=why)
    if seen.alive:
        return replace(seen, state=InstanceState.RUNNING)
    why = _before_start(pod)
    hopeless = why.code in ("image_invalid", "fetch_failed", "node_refused")
    return replace(seen, state=InstanceState.FAILED if hopeless else InstanceState.PENDING, why=why)


def container_status(pod: dict, container: str) -> dict:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == container), {})


def condition(resource: dict, kind: str, status: str = "True") -> dict:
    conditions = (resource.get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind and each["status"] == status), {})


def message_of(part: dict) -> str:
    return (part.get("message") or part.get("reason") or "").strip()[-MESSAGE_LIMIT:]


def _because(code: str, pod: dict, part: dict) -> Reason:
    node = pod["spec"].get("nodeName", "")
    return because(code, instance=pod["metadata"]["name"], node=node, message=message_of(part))


def _disruption(pod: dict) -> Reason | None:
    status = pod.get("status", {})
    if status.get("reason") == "Evicted" and OWN_DISK_LIMIT.search(status.get("message", "")):
        return _because("storage_limit", pod, status)
    if status.get("reason") in DISRUPTIONS:
        return _because(DISRUPTIONS[status["reason"]], pod, status)
    if target := condition(pod, "DisruptionTarget"):
        return _because(DISRUPTIONS.get(target.get("reason", ""), "evicted"), pod, target)
    if target := condition(pod, "TerminationTarget"):  # Kueue's.
        return _because("preempted", pod, target)
    return _because("deleted", pod, {}) if "deletionTimestamp" in pod["metadata"] else None


def _end(pod: dict, container: str, ended: dict) -> Reason:
    name = pod["metadata"]["name"]
    if ended.get("reason") == "OOMKilled":  # Whatever the exit code: the victim may have been a child.
        spec = next(each for each in pod["spec"]["containers"] if each["name"] == container)
        limit = spec.get("resources", {}).get("limits", {}).get("memory")
        return (
            because("oom", instance=name, limit=limit) if limit else because("oom_unlimited", instance=name)
        )
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return _because("cannot_start", pod, ended)
    if ended.get("reason") == "ContainerStatusUnknown":
        return because("process_lost", instance=name)
    return exit_reason(name, ended["exitCode"])


def _before_start(pod: dict) -> Reason:
    status = pod.get("status", {})
    sidecars = {each["name"] for each in pod["spec"].get("initContainers", []) if each.get("restartPolicy")}
    preparers = [each for each in status.get("initContainerStatuses", []) if each["name"] not in sidecars]
    for each in preparers:
        if each["state"].get("terminated", {}).get("exitCode"):
            return _because("fetch_failed", pod, each["state"]["terminated"])
    if status.get("phase") == "Failed":
        return _because("node_refused", pod, status)
    for each in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
        waiting = each["state"].get("waiting", {})
        if waiting.get("reason") in WAITING_REASONS:
            return _because(WAITING_REASONS[waiting["reason"]], pod, waiting)
    if any("running" in each["state"] for each in preparers):
        return _because("fetching", pod, {})
    if pod["spec"].get("nodeName"):
        return _because("preparing", pod, {})
    unscheduled = condition(pod, "PodScheduled", "False")
    return _because("unschedulable", pod, unscheduled) if unscheduled else Reason()


def _commit(status: dict) -> str:
    """The container that fetches from git leaves the commit as its termination message."""
    for each in status.get("initContainerStatuses", []):
        ended = each["state"].get("terminated", {})
        if ended.get("exitCode") == 0 and (found := COMMIT.search(ended.get("message", ""))):
            return found[0]
    return ""


def _time(state: dict | None, name: str) -> datetime | None:
    text = (state or {}).get(name)
    # A container that never started is given the start of the epoch.
    return datetime.fromisoformat(text) if text and not text.startswith("1970") else None
