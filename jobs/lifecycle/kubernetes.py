"""Runs an attempt's part in a Kubernetes pool, as plain pods or through an operator."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from jobs.lifecycle.pod_status import condition, container_status, message_of, pod_to_sighting
from jobs.lifecycle.sighting import PoolView, Sighting, with_exit_code
from jobs.models import Instance
from jobs.plan import InstancePlan, Plan
from jobs.reasons import Reason, because
from jobs.render import labels, render
from jobs.render.objects import object_name
from jobs.render.operators import RESOURCES
from jobs.render.scheduling import VOLCANO_GROUPS
from jobs.states import InstanceState
from pools.kube import Cluster, ClusterError, Refused
from pools.models import Pool
from pools.threads import side_by_side

TIMEOUT_SECONDS = 10
FEW_PODS = 8
KUEUE_VERSIONS = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")


class KubernetesDriver:
    def __init__(self, pool: Pool, plan: Plan, known: list[Instance]) -> None:
        self.pool = plan.launch.pools[pool.name]
        self.plan = plan
        self.cluster = Cluster(pool, timeout=TIMEOUT_SECONDS)
        self.labels = labels.of_attempt(plan, pool.name)
        self.container = labels.container(plan)
        self.known = known
        self.pods: dict[str, dict] = {}

    def observe(self) -> PoolView:
        self.pods = {pod["metadata"]["name"]: pod for pod in self._read_pods()}
        sightings = {name: pod_to_sighting(pod, self.container) for name, pod in self.pods.items()}
        if self.plan.retention_seconds(self.pool.name):
            self._read_retained_results(sightings)
        view = PoolView(sightings, queued=self._queued())
        if self.plan.operator and len(self.pods) < len(self.plan.instances):
            return self._with_operators_word(view)
        return replace(view, note=self._queue_note()) if view.queued else view

    def create(self, instances: list[InstancePlan], secrets: dict[str, str]) -> PoolView:
        wanted = {each.name for each in instances}
        manifests = render(self.plan, self.pool.name, secrets)
        note, refusal = "", None
        try:
            for manifest in manifests:
                if manifest["kind"] != "Pod":
                    self._create(manifest)
            pods = (
                each for each in manifests if each["kind"] == "Pod" and each["metadata"]["name"] in wanted
            )
            side_by_side(self._create, pods)
        except Refused as error:
            note, refusal = (error.message, None) if _may_pass(error) else ("", self._refusal(error.message))
        sightings = {name: pod_to_sighting(pod, self.container) for name, pod in self.pods.items()}
        return PoolView(sightings, queued=self._queued() and not note, note=note, refusal=refusal)

    def share_commit(self, commit: str) -> None:
        self._annotate(labels.COMMIT, commit, lambda pod: pod["status"]["phase"] == "Pending")

    def set_gate(self, value: str) -> None:
        """Never for a pod that an operator has brought back in an instance's place."""
        uids = {each.uid for each in self.known}
        self._annotate(labels.GATE, value, lambda pod: pod["metadata"]["uid"] in uids)

    def close(self, overdue: bool) -> None:
        """A passed deadline stops a pod as deleting would, but leaves its log, and no gap for an operator."""
        # Only where the program runs: a sidecar that ignores SIGTERM would use up the whole grace time.
        running = (pod for pod in self._live_pods() if pod_to_sighting(pod, self.container).alive)
        untold = [pod for pod in running if pod["spec"].get("activeDeadlineSeconds") != 1]
        try:
            self._patch(untold, {"spec": {"activeDeadlineSeconds": 1}})
        except Refused:  # A cluster's policy may forbid the change, but must not make a job unstoppable.
            side_by_side(lambda pod: self.cluster.delete("v1", "Pod", pod["metadata"]["name"]), untold)

    def delete(self, force: bool) -> None:
        # Last made, first deleted: an operator's resource must go before the pods that it would bring back.
        grace = 0 if force else 1
        # What may not be deleted here could not have been created either.
        for each in reversed(render(self.plan, self.pool.name)):
            if each["kind"] != "Pod" or self._has_few_pods:
                with suppress(Refused):
                    self.cluster.delete(each["apiVersion"], each["kind"], each["metadata"]["name"], grace)
        if not self._has_few_pods:
            with suppress(Refused):
                self.cluster.delete_all("v1", "Pod", self.labels, grace)
        if self.pool.gang == "kueue" and not self.plan.operator:
            # Until its Workload goes, Kueue keeps a group's quota, and its finalizers on the pods.
            for api_version in KUEUE_VERSIONS:
                with suppress(Refused):
                    self.cluster.delete(api_version, "Workload", object_name(self.plan, self.pool.name))

    @property
    def _has_few_pods(self) -> bool:
        """These go by name: for a label, the API server may have to read every pod of the namespace."""
        return not self.plan.operator and len(self.plan.instances_in(self.pool.name)) <= FEW_PODS

    def _read_pods(self) -> list[dict]:
        if not self._has_few_pods:
            return self.cluster.list("v1", "Pod", self.labels)
        names = [each.name for each in self.plan.instances_in(self.pool.name)]
        found = side_by_side(lambda name: self.cluster.get("v1", "Pod", name), names)
        return [
            pod for pod in found if pod and self.labels.items() <= pod["metadata"].get("labels", {}).items()
        ]

    def _create(self, manifest: dict) -> None:
        try:
            made = self.cluster.create(manifest)
        except Refused as error:
            if error.status != 409 or "already exists" not in error.message:
                raise
        else:
            if manifest["kind"] == "Pod":
                self.pods[made["metadata"]["name"]] = made

    def _refusal(self, message: str) -> Reason:
        return because("refused", pool=self.pool.name, message=message)

    def _live_pods(self) -> Iterable[dict]:
        for pod in self.pods.values():
            if (
                pod["status"]["phase"] in ("Pending", "Running")
                and "deletionTimestamp" not in pod["metadata"]
            ):
                yield pod

    def _annotate(self, name: str, value: str, wanted: Callable[[dict], bool]) -> None:
        pods = (pod for pod in self._live_pods() if pod["metadata"].get("annotations", {}).get(name) != value)
        self._patch(filter(wanted, pods), {"metadata": {"annotations": {name: value}}})

    def _patch(self, pods: Iterable[dict], changes: dict) -> None:
        def patch(pod: dict) -> None:
            try:
                self.cluster.patch("v1", "Pod", pod["metadata"]["name"], changes)
            except Refused as error:
                if error.status != 404:
                    raise

        side_by_side(patch, pods)

    def _read_retained_results(self, sightings: dict[str, Sighting]) -> None:
        """A retained container turns unready when its command ends. A new one is unready too."""

        def read(name: str) -> None:
            argv = ["/bin/sh", "-c", f'read -r code <{labels.EXIT_FILE} && echo "$code"']
            text = ""
            if not self.plan.gated or labels.GATE in self.pods[name]["metadata"].get("annotations", {}):
                with suppress(ClusterError):  # The container may have just ended, and then its status tells.
                    text = self.cluster.run(name, self.container, argv)[1].strip()
            seen = sightings[name]
            sightings[name] = (
                with_exit_code(seen, name, int(text)) if text.isdecimal() else replace(seen, unsure=True)
            )

        running = [name for name, seen in sightings.items() if seen.state == InstanceState.RUNNING]
        unready = [name for name in running if not container_status(self.pods[name], self.container)["ready"]]
        has_result = {each.name for each in self.known if each.exit_code is not None}
        side_by_side(read, [name for name in unready if name not in has_result])

    def _queued(self) -> bool:
        specs = [pod["spec"] for pod in self.pods.values()]
        if self.pool.gang == "kueue":
            return all(spec.get("schedulingGates") for spec in specs)
        return self.pool.gang == "volcano" and not any(spec.get("nodeName") for spec in specs)

    def _queue_note(self) -> str:
        if self.pool.gang != "volcano" or self.plan.operator:
            return ""
        group = self.cluster.get(*VOLCANO_GROUPS, object_name(self.plan, self.pool.name))
        return message_of(condition(group or {}, "Unschedulable"))

    def _with_operators_word(self, view: PoolView) -> PoolView:
        """Conditions explain why pods are missing. They never overrule a pod."""
        resource = self.cluster.get(*RESOURCES[self.plan.operator], self.plan.name)
        if resource is None:
            return replace(view, abandoned=True)
        failed = condition(resource, "Failed")
        if failed and not self.pods:
            return replace(view, refusal=self._refusal(message_of(failed)))
        return replace(
            view, note=message_of(condition(resource, "Suspended") or condition(resource, "Created"))
        )


def _may_pass(error: Refused) -> bool:
    """A conflict over a quota's count, a failing webhook, or a namespace too new to have its account."""
    return error.status == 409 or error.status >= 500 or "error looking up service account" in error.message
