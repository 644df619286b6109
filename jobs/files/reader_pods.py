"""Starts reader pods, and deletes those that have ended."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from http import HTTPStatus

from django.utils import timezone
from django.utils.translation import gettext as _

from core.downloads import give_connection_back
from jobs.files.folders import Unreadable
from jobs.planning.render.objects import Manifest
from jobs.planning.render.reader import CONTAINER, LABEL
from pools.affinity import only_on
from pools.installation import installation_id
from pools.kube import KubeClient, Refused

LOOK_SECONDS = 0.25
LONGEST_START = timedelta(minutes=10)
# While a reader has a claim that only one node can mount, a job on another node cannot start.
IDLE_SECONDS, EXCLUSIVE_IDLE_SECONDS = 120, 15
_STARTING = {"ContainerCreating", "PodInitializing"}


class NotStarted(Unreadable):
    """The files need a reader pod, and none was to be started."""


class Starting(Unreadable):
    """The reader pod does not run yet, so asking again may help."""


def running_reader(
    cluster: KubeClient, claim_name: str, render: Callable[[int], Manifest], wait: float | None
) -> str:
    """Return the name of a reader pod that runs. Start it, and wait so long, unless `wait` is None.

    `render` takes the seconds for which the pod may be idle. Raises `Unreadable` or `ClusterError`.
    """
    modes = _access_modes(cluster, claim_name) if claim_name else {"ReadWriteMany"}
    is_exclusive = not modes & {"ReadWriteMany", "ReadOnlyMany"}
    manifest = render(EXCLUSIVE_IDLE_SECONDS if is_exclusive else IDLE_SECONDS)
    name, deadline = manifest["metadata"]["name"], time.monotonic() + (wait or 0)
    while True:
        pod = cluster.get("v1", "Pod", name)
        if pod and "running" in _state(pod) and not _has_ended(pod):
            return name
        if wait is None:
            raise NotStarted(_("The files are on a volume, which the console reads through a small pod."))
        if pod and _has_ended(pod):
            cluster.delete("v1", "Pod", name, grace_seconds=0)
            _raise_if_it_never_ran(pod)
            pod = None
        pod = pod or _create(
            cluster, _beside_holder(cluster, claim_name, modes, manifest) if is_exclusive else manifest
        )
        _raise_if_stuck(pod)
        if time.monotonic() >= deadline:
            raise Starting(f"{_('The pod that reads the files is starting.')} {_why_waiting(pod)}".strip())
        give_connection_back()
        time.sleep(LOOK_SECONDS)


def remove_ended(cluster: KubeClient) -> None:
    """Delete the reader pods that have ended, or that never started."""
    for pod in cluster.list("v1", "Pod", {LABEL: installation_id()}):
        age = timezone.now() - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
        if _has_ended(pod) or ("running" not in _state(pod) and age > LONGEST_START):
            cluster.delete("v1", "Pod", pod["metadata"]["name"], grace_seconds=0)


def _access_modes(cluster: KubeClient, name: str) -> set[str]:
    if not (claim := cluster.get("v1", "PersistentVolumeClaim", name)):
        raise Unreadable(_("The volume claim %(claim)s no longer exists.") % {"claim": name})
    return set(claim["spec"].get("accessModes", ()))


def _beside_holder(cluster: KubeClient, claim: str, modes: set[str], manifest: Manifest) -> Manifest:
    """Put the pod on the node that has the claim mounted, if one has."""
    for pod in cluster.list("v1", "Pod", fields="status.phase!=Succeeded,status.phase!=Failed"):
        sources = (volume.get("persistentVolumeClaim", {}) for volume in pod["spec"].get("volumes", ()))
        if (node := pod["spec"].get("nodeName")) and any(each.get("claimName") == claim for each in sources):
            if "ReadWriteOncePod" in modes:
                message = _(
                    "Only one pod at a time can mount the volume claim %(claim)s, and another has it."
                )
                raise Unreadable(message % {"claim": claim})
            return manifest | {"spec": manifest["spec"] | {"affinity": only_on(node)}}
    return manifest


def _create(cluster: KubeClient, manifest: Manifest) -> dict:
    try:
        return cluster.create(manifest)
    except Refused as refusal:
        if refusal.status == HTTPStatus.CONFLICT:  # Another request has just made it.
            return manifest
        raise _cannot_start(refusal.message) from refusal


def _statuses(pod: dict) -> list[dict]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _state(pod: dict) -> dict:
    return next((each["state"] for each in _statuses(pod) if each["name"] == CONTAINER), {})


def _has_ended(pod: dict) -> bool:
    # A service mesh's sidecar would keep the phase at Running.
    is_over = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return is_over or "terminated" in _state(pod) or "deletionTimestamp" in pod["metadata"]


def _raise_if_it_never_ran(pod: dict) -> None:
    for each in _statuses(pod):
        ended = each["state"].get("terminated", {})
        if ended.get("exitCode") and ended.get("message"):
            raise _cannot_start(ended["message"])
    if not _statuses(pod) and pod["status"].get("message"):  # Its node refused it.
        raise _cannot_start(pod["status"]["message"])


def _raise_if_stuck(pod: dict) -> None:
    for each in _statuses(pod):
        waiting = each["state"].get("waiting", {})
        if waiting.get("reason") and waiting["reason"] not in _STARTING:
            raise _cannot_start(waiting.get("message") or waiting["reason"])


def _why_waiting(pod: dict) -> str:
    conditions = pod.get("status", {}).get("conditions", ())
    return next((each.get("message", "") for each in conditions if each["type"] == "PodScheduled"), "")


def _cannot_start(cause: str) -> Unreadable:
    return Unreadable(
        _("The pod that reads the files cannot start: %(cause)s") % {"cause": cause.strip()[-1000:]}
    )
