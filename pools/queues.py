"""Volcano's and Kueue's queues and priority classes, as a cluster has them."""

from dataclasses import dataclass

from core.languages import gettext as _
from pools.kube import KubeClient

VOLCANO = "scheduling.volcano.sh/v1beta1"
KUEUE_VERSIONS = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")


@dataclass(frozen=True)
class Queue:
    name: str
    problem: str = ""  # Why it admits nothing.
    resources: frozenset[str] | None = None  # Those that it has a quota for, if it admits no others.

    def uncovered(self, asked: set[str]) -> str:
        """Return a sentence about the resources that it has no quota for, if there are any."""
        if self.resources is None or asked <= self.resources:
            return ""
        message = _(
            "The queue “%(name)s” has no quota for %(resources)s. A job that asks for that waits for ever, "
            "unless Kueue is set to ignore it."
        )
        return message % {"name": self.name, "resources": ", ".join(sorted(asked - self.resources))}


def kueue_object(cluster: KubeClient, kind: str, name: str) -> dict | None:
    return next(filter(None, (cluster.get(version, kind, name) for version in KUEUE_VERSIONS)), None)


def read_queue(cluster: KubeClient, system: str, name: str) -> Queue:
    volcano = system == "volcano"
    found = cluster.get(VOLCANO, "Queue", name) if volcano else kueue_object(cluster, "LocalQueue", name)
    names = {"kind": "Queue" if volcano else "LocalQueue", "name": name}
    if found is None:
        return Queue(name, _("The %(kind)s “%(name)s” does not exist.") % names)
    status = found.get("status") or {}
    if status.get("state") in ("Closed", "Closing"):
        return Queue(name, _("The %(kind)s “%(name)s” is closed.") % names)
    for each in status.get("conditions") or []:
        if (each["type"], each["status"]) == ("Active", "False"):
            message = _("The %(kind)s “%(name)s” is not active: %(reason)s.")
            return Queue(name, message % (names | {"reason": each["message"].rstrip(".")}))
    flavors = status.get("flavorsReservation") or []
    covered = frozenset(each["name"] for flavor in flavors for each in flavor["resources"])
    return Queue(name, resources=covered or None)


def priority_class_problem(cluster: KubeClient, system: str, name: str) -> str:
    if system == "volcano":
        kind, found = "PriorityClass", cluster.get("scheduling.k8s.io/v1", "PriorityClass", name)
    else:
        kind, found = "WorkloadPriorityClass", kueue_object(cluster, "WorkloadPriorityClass", name)
    return "" if found else _("The %(kind)s “%(name)s” does not exist.") % {"kind": kind, "name": name}
