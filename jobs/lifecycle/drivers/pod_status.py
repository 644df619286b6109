"""Reads a pod as Kubernetes reports it. Only the training container's result counts, never a sidecar's."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from jobs.lifecycle.drivers.status import HALTED_CODES, InstanceStatus, exit_reason, fetch_failure
from jobs.models import InstanceState, Reason, Why, because

MESSAGE_LIMIT = 1000
COMMIT = re.compile(r"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
WAITING_REASONS = {
    "ErrImagePull": Why.IMAGE_PULL,
    "ImagePullBackOff": Why.IMAGE_PULL,
    "ErrImageNeverPull": Why.IMAGE_PULL,
    "ImageInspectError": Why.IMAGE_PULL,
    "RegistryUnavailable": Why.IMAGE_PULL,
    "InvalidImageName": Why.IMAGE_INVALID,
    "CreateContainerConfigError": Why.CONTAINER_CONFIG,
    "CreateContainerError": Why.CONTAINER_CONFIG,
    "RunContainerError": Why.CONTAINER_CONFIG,
}
DISRUPTIONS = {
    "PreemptionByScheduler": Why.PREEMPTED,
    "DeletionByTaintManager": Why.NODE_LOST,
    "DeletionByPodGC": Why.NODE_LOST,
    "Preempting": Why.PREEMPTED,
    "NodeLost": Why.NODE_LOST,
    "Evicted": Why.EVICTED,
    "Shutdown": Why.EVICTED,
    "Terminated": Why.EVICTED,
}
OWN_INIT_CONTAINERS = ("folder-check", "folders", "tools", "code", "ipc-lock")
# The lines of a wrapper's termination message: its command was told to end; the output has event files.
HEARD_SIGTERM, FOUND_EVENT_FILES = "terminated", "event-files"
OWN_DISK_LIMIT = re.compile(r"exceeds the (total )?limit|exceeded its local ephemeral storage limit")


def pod_to_status(pod: dict, container: str) -> InstanceStatus:
    status = pod.get("status", {})
    main = container_status(pod, container)
    running, ended = (main.get("state", {}).get(state) for state in ("running", "terminated"))
    over = status.get("phase") in ("Succeeded", "Failed")
    seen = InstanceStatus(
        uid=pod["metadata"]["uid"],
        alive=running is not None and not over,
        may_run=bool(pod["spec"].get("nodeName")) and not (ended or over),
        node=pod["spec"].get("nodeName", ""),
        address=status.get("podIP", ""),
        node_address=status.get("hostIP", ""),
        image_digest=main.get("imageID", "").rpartition("@")[2],
        commit=_commit(status),
        found_event_files=FOUND_EVENT_FILES in message_of(ended or {}).splitlines(),
        exit_code=ended["exitCode"] if ended else None,
        started_at=_time(running or ended, "startedAt"),
        finished_at=_time(ended, "finishedAt"),
    )
    if (why := _disruption(pod)) and not (ended and _ended_before_disruption(pod, ended)):
        return replace(seen, state=InstanceState.FAILED, why=why)
    if ended:
        why = _end(pod, container, ended)
        return replace(seen, state=InstanceState.FAILED if why.code else InstanceState.SUCCEEDED, why=why)
    if seen.alive:
        return replace(seen, state=InstanceState.RUNNING)
    why = _before_start(pod)
    hopeless = why.code in (Why.IMAGE_INVALID, Why.FETCH_FAILED, Why.INIT_FAILED, Why.NODE_REFUSED)
    return replace(seen, state=InstanceState.FAILED if hopeless else InstanceState.PENDING, why=why)


def container_status(pod: dict, container: str) -> dict:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each for each in statuses if each["name"] == container), {})


def condition(resource: dict, kind: str, status: str = "True") -> dict:
    conditions = (resource.get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each["type"] == kind and each["status"] == status), {})


def message_of(part: dict) -> str:
    return (part.get("message") or part.get("reason") or "").strip()[-MESSAGE_LIMIT:]


def out_of_memory(pod: dict, container: str) -> Reason:
    name = pod["metadata"]["name"]
    spec = next(each for each in pod["spec"]["containers"] if each["name"] == container)
    limit = spec.get("resources", {}).get("limits", {}).get("memory")
    return (
        because(Why.OOM, instance=name, limit=limit) if limit else because(Why.OOM_UNLIMITED, instance=name)
    )


def _because(code: Why, pod: dict, part: dict, /, **more: Any) -> Reason:
    node = pod["spec"].get("nodeName", "")
    return because(code, instance=pod["metadata"]["name"], node=node, message=message_of(part), **more)


def _disruption(pod: dict) -> Reason | None:
    status = pod.get("status", {})
    if status.get("reason") == "Evicted" and OWN_DISK_LIMIT.search(status.get("message", "")):
        return _because(Why.STORAGE_LIMIT, pod, status)
    if status.get("reason") in DISRUPTIONS:
        return _because(DISRUPTIONS[status["reason"]], pod, status)
    if target := condition(pod, "DisruptionTarget"):
        return _because(DISRUPTIONS.get(target.get("reason", ""), Why.EVICTED), pod, target)
    if target := condition(pod, "TerminationTarget"):  # Kueue's.
        return _because(Why.PREEMPTED, pod, target)
    return _because(Why.DELETED, pod, {}) if "deletionTimestamp" in pod["metadata"] else None


def _ended_before_disruption(pod: dict, ended: dict) -> bool:
    # Times alone cannot tell: nodes' clocks differ, and the kubelet's last request moves a deletion's.
    killed = ended["exitCode"] in HALTED_CODES and ended.get("reason") != "OOMKilled"
    if killed or HEARD_SIGTERM in message_of(ended).splitlines():
        return False
    metadata = pod["metadata"]
    targets = (condition(pod, kind) for kind in ("DisruptionTarget", "TerminationTarget"))
    times = [_time(target, "lastTransitionTime") for target in targets if target]
    if deadline := _time(metadata, "deletionTimestamp"):
        times.append(deadline - timedelta(seconds=metadata.get("deletionGracePeriodSeconds", 0)))
    finished_at = _time(ended, "finishedAt")
    return bool(finished_at and times) and all(at and finished_at and finished_at < at for at in times)


def _end(pod: dict, container: str, ended: dict) -> Reason:
    name = pod["metadata"]["name"]
    if ended.get("reason") == "OOMKilled":  # Whatever the exit code: the victim may have been a child.
        return out_of_memory(pod, container)
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return _because(Why.CANNOT_START, pod, ended)
    if ended.get("reason") == "ContainerStatusUnknown":
        return because(Why.PROCESS_LOST, instance=name)
    return exit_reason(name, ended["exitCode"])


def _before_start(pod: dict) -> Reason:
    status = pod.get("status", {})
    sidecars = {each["name"] for each in pod["spec"].get("initContainers", []) if each.get("restartPolicy")}
    preparers = [each for each in status.get("initContainerStatuses", []) if each["name"] not in sidecars]
    for each in preparers:
        if (ended := each["state"].get("terminated", {})).get("exitCode"):
            if each["name"] not in OWN_INIT_CONTAINERS:
                return _because(Why.INIT_FAILED, pod, ended, container=each["name"], code=ended["exitCode"])
            message = fetch_failure(ended.get("message", "")) or message_of(ended)
            return because(Why.FETCH_FAILED, instance=pod["metadata"]["name"], message=message)
    if status.get("phase") == "Failed":
        return _because(Why.NODE_REFUSED, pod, status)
    for each in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
        waiting = each["state"].get("waiting", {})
        if waiting.get("reason") in WAITING_REASONS:
            return _because(WAITING_REASONS[waiting["reason"]], pod, waiting)
    for each in preparers:
        if "running" in each["state"]:
            code = Why.FETCHING if each["name"] in OWN_INIT_CONTAINERS else Why.INITIALIZING
            return _because(code, pod, {}, container=each["name"])
    if pod["spec"].get("nodeName"):
        return _because(Why.PREPARING, pod, {})
    unscheduled = condition(pod, "PodScheduled", "False")
    return _because(Why.UNSCHEDULABLE, pod, unscheduled) if unscheduled else Reason()


def _commit(status: dict) -> str:
    """Return the commit that the fetching container left as its termination message."""
    for each in status.get("initContainerStatuses", []):
        ended = each["state"].get("terminated", {})
        if ended.get("exitCode") == 0 and (found := COMMIT.search(ended.get("message", ""))):
            return found[0]
    return ""


def _time(state: dict | None, name: str) -> datetime | None:
    text = (state or {}).get(name)
    # A container that never started is given the start of the epoch.
    return datetime.fromisoformat(text) if text and not text.startswith("1970") else None
