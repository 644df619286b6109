"""Reads whether an attempt waits in Volcano's or Kueue's queue, and why."""

from contextlib import suppress

from core.languages import gettext as _
from jobs.lifecycle.drivers.events import latest_event
from jobs.lifecycle.drivers.pod_status import condition, message_of
from jobs.planning import Plan
from jobs.planning.render.objects import object_name
from jobs.planning.render.queues import VOLCANO_GROUP, VOLCANO_GROUPS
from pools.kube import KubeClient, Refused
from pools.queues import KUEUE_VERSIONS, kueue_object


class ClusterQueue:
    """`resource` is the operator's, if there is one and some of its pods are missing."""

    def __init__(
        self, cluster: KubeClient, plan: Plan, pool: str, pods: list[dict], resource: dict | None
    ) -> None:
        self.cluster, self.plan, self.pods, self.resource = cluster, plan, pods, resource
        self.system, self.name = plan.resolved.pools[pool].gang, object_name(plan, pool)
        self.awaits_operator = bool(plan.operator) and len(pods) < len(plan.instances)

    def why_waiting(self) -> str | None:
        """Return what the queue says, or None if the attempt does not wait in it."""
        if not self.system or any(pod["spec"].get("nodeName") for pod in self.pods):
            return None
        return self._in_volcano() if self.system == "volcano" else self._in_kueue()

    def eviction(self) -> str:
        """Return why Kueue took the attempt's place back, if it did."""
        workload = self._workload() if self.system == "kueue" else {}
        return message_of(condition(workload, "Evicted"))

    def operators_group(self) -> dict | None:
        """Return the PodGroup that the Ascend operator makes if its gang scheduling is on."""
        if not (self.resource and self.plan.operator == "ascendjob"):
            return None
        return self.cluster.get(*VOLCANO_GROUPS, f"{self.name}-{self.resource['metadata']['uid']}")

    def _in_volcano(self) -> str | None:
        named = (pod["metadata"].get("annotations", {}).get(VOLCANO_GROUP) for pod in self.pods)
        group = self.operators_group() or self.cluster.get(
            *VOLCANO_GROUPS, next(filter(None, named), self.name)
        )
        phase = ((group or {}).get("status") or {}).get("phase")
        if self.awaits_operator and (group is None or phase not in (None, "Pending")):
            return None
        if group is None:
            return ""
        if not phase:
            return _("Volcano has not looked at the job yet.")
        if self.pods and not any(condition(pod, "PodScheduled", "False") for pod in self.pods):
            name = self.pods[0]["spec"].get("schedulerName")
            return _("No scheduler named “%s” has looked at its pods yet.") % name
        # While it is pending, the queue's limits hold it, and only an event names them.
        limits = latest_event(self.cluster, group, type="Normal") if phase == "Pending" else {}
        return message_of(limits or condition(group, "Unschedulable"))

    def _in_kueue(self) -> str | None:
        suspended = self.resource and self.resource["spec"].get("runPolicy", {}).get("suspend")
        gated = not self.awaits_operator and all(pod["spec"].get("schedulingGates") for pod in self.pods)
        if not (suspended or gated):
            return None
        workload = self._workload()
        checks = (workload.get("status") or {}).get("admissionChecks") or []
        return message_of(condition(workload, "QuotaReserved", "False")) or " ".join(
            f"{each['name']}: {each.get('message') or each['state']}"
            for each in checks
            if each["state"] != "Ready"
        )

    def _workload(self) -> dict:
        """Return that of the group of pods, or that of a resource which Kueue manages itself."""
        with suppress(Refused):
            if found := kueue_object(self.cluster, "Workload", self.name):
                return found
        owners = [self.resource["metadata"]] if self.resource else []
        owners += [each for pod in self.pods for each in pod["metadata"].get("ownerReferences", [])]
        for version in KUEUE_VERSIONS if owners else ():
            with suppress(Refused):
                found_all = self.cluster.list(
                    version, "Workload", {"kueue.x-k8s.io/job-uid": owners[0]["uid"]}
                )
                return next(iter(found_all), {})
        return {}
