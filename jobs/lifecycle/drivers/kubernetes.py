"""Runs an attempt's part in a Kubernetes pool, as plain pods or through an operator."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from core.threads import parallel_map
from jobs.lifecycle.drivers import execs, operators, retained
from jobs.lifecycle.drivers.base import Driver
from jobs.lifecycle.drivers.events import event_time, latest_events
from jobs.lifecycle.drivers.pod_status import (
    condition,
    container_status,
    message_of,
    pod_to_status,
)
from jobs.lifecycle.drivers.queues import ClusterQueue
from jobs.lifecycle.drivers.shells import pod_shell
from jobs.lifecycle.drivers.status import InstanceStatus, PoolStatus
from jobs.models import Instance, InstanceState, Reason, Why, because
from jobs.planning import InstancePlan, Plan
from jobs.planning.render import NETWORK_POLICIES, ascend, labels, network_policy, render
from jobs.planning.render.files import ADDRESSES
from jobs.planning.render.objects import object_name
from jobs.planning.render.operators import RESOURCES
from jobs.planning.render.pods import instance_to_pod
from jobs.submission.preflight import quota
from jobs.submission.preflight.queues import bypasses_kueue
from pools import fencing, rights
from pools.kube import KubeClient, Refused
from pools.models import Pool
from pools.namespaces import health
from pools.queues import KUEUE_VERSIONS
from pools.rbac import Rule

TIMEOUT_SECONDS = 10
FEW_PODS = 8
PATCH_PODS = Rule("", ("pods",), ("patch",))


class KubernetesDriver(Driver):
    open_shell = staticmethod(pod_shell)

    def __init__(self, pool: Pool, plan: Plan, known: list[Instance]) -> None:
        super().__init__(pool, plan, known)
        self.cluster = KubeClient(pool, TIMEOUT_SECONDS, namespace=self.pool.namespace)
        self.elsewhere = self.pool.namespace != pool.namespace  # In a grant's, or the pool has moved on.
        # A copy of the console may know only one of the two namespaces, and must be stopped by either.
        self.fenced = [KubeClient(pool, TIMEOUT_SECONDS), self.cluster] if self.elsewhere else [self.cluster]
        self.labels = labels.of_attempt(plan, pool.name)
        self.container = labels.container(plan)
        self.pods: dict[str, dict] = {}
        self.resource: dict | None = None  # The operator's, read only while pods are missing.
        self.fence_verified = False

    def observe(self) -> PoolStatus:
        self.pods = {pod["metadata"]["name"]: pod for pod in self._read_pods()}
        instances = {name: self._status_of(pod) for name, pod in self.pods.items()}
        if self.plan.retention_seconds(self.pool.name):
            self._read_retained_results(instances)
        self._find_pulls_under_way(instances)
        awaits_operator = self.plan.operator and len(self.pods) < len(self.plan.instances)
        self.resource = (
            self.cluster.get(*RESOURCES[self.plan.operator], self.plan.name) if awaits_operator else None
        )
        self._find_evictions(instances)
        if awaits_operator and self.resource is None:
            return PoolStatus(instances, abandoned=True)
        return self._with_cause_of_wait(PoolStatus(instances))

    def create(self, instances: list[InstancePlan], secrets: dict[str, str]) -> PoolStatus:
        wanted, status = {each.name for each in instances}, PoolStatus()
        manifests = render(self._plan_to_create(), self.pool.name, secrets)
        try:
            self._check_first()
            for cluster in self.fenced:
                fencing.rotate(cluster)
            groups = [each for each in manifests if self.plan.operator and each["kind"] == "PodGroup"]
            for manifest in manifests:
                if manifest["kind"] == "NetworkPolicy":
                    status = replace(status, warning=self._isolate(manifest))
                elif manifest["kind"] != "Pod" and manifest not in groups:
                    self._create(manifest)
            pods = (
                each for each in manifests if each["kind"] == "Pod" and each["metadata"]["name"] in wanted
            )
            parallel_map(self._create, pods)
            status = replace(status, incomplete=not all(map(self._provide_group, groups)))
        except Refused as error:
            status = self._refused(error)
        else:
            status = self._with_cause_of_wait(status)
        statuses = {name: self._status_of(pod) for name, pod in self.pods.items()}
        return replace(status, instances=statuses)

    def create_replacements(self, instances: list[InstancePlan]) -> PoolStatus:
        note, plan = "", self._plan_to_create()
        self._verify_fence()
        try:
            parallel_map(self._create, (instance_to_pod(plan, each) for each in instances))
        except Refused as error:
            note = error.message
        return replace(self.observe(), note=note)

    def delete_instance(self, name: str, force: bool) -> None:
        self._verify_fence()
        self._remove_finalizers([self.pods[name]])
        if force or "deletionTimestamp" not in self.pods[name]["metadata"]:
            self.cluster.delete("v1", "Pod", name, 0 if force else 1)

    def share_commit(self, commit: str) -> None:
        self._annotate(labels.COMMIT, commit, lambda pod: pod["status"]["phase"] == "Pending")

    def admit_peers(self, addresses: list[str]) -> None:
        if self._barrier_is_open and not self.plan.resolved.replaced:  # A replacement has a new address.
            return
        for policy in network_policy(self.plan, self.pool.name, addresses):
            name = policy["metadata"]["name"]
            try:
                self.cluster.patch(*NETWORK_POLICIES, name, {"spec": policy["spec"]})
            except Refused as error:
                if error.may_pass:
                    raise
                # If it is there at all, it would keep the job's own instances out.
                with suppress(Refused):
                    self.cluster.delete(*NETWORK_POLICIES, name)

    def share_addresses(self, script: str) -> None:
        """Put it in the ConfigMap. In each pod's annotation, it would grow with the square of the job's size.

        The kubelet reads the ConfigMap again when the barrier's annotation changes.
        """
        if not self._barrier_is_open:
            self._verify_fence()
            name = object_name(self.plan, self.pool.name)
            self.cluster.patch("v1", "ConfigMap", name, {"data": {ADDRESSES: script}})

    def share_rank_table(self, table: str) -> None:
        self._verify_fence()
        name = object_name(self.plan, self.pool.name) + ascend.SUFFIX
        self.cluster.patch("v1", "ConfigMap", name, {"data": {ascend.RANK_TABLE: table}})

    def set_barrier(self, value: str) -> None:
        """Annotate the instances' pods, but none that an operator has brought back in an instance's place."""
        uids = {each.uid for each in self.known if each.started_at or value == labels.HALT}
        told = self._annotate(labels.BARRIER, value, lambda pod: pod["metadata"]["uid"] in uids)
        # Addresses and a rank table come by way of the kubelet, and the command must not be ahead of them.
        is_all = not (value == labels.HALT or self.plan.needs_addresses or self.plan.has_rank_table)
        if is_all and self._has_few_pods:
            parallel_map(partial(execs.pass_barrier, self.cluster, self.plan, value), told)

    def check_progress(self, names: set[str]) -> dict[str, str | None]:
        asked = sorted(names & self.pods.keys())
        check = partial(execs.check_progress, self.cluster, self.plan, self.pool.name)
        return dict(zip(asked, parallel_map(check, asked), strict=True))

    def take_stacks(self, name: str, may_spy: bool, rounds: int, pids: list[int]) -> str | None:
        return execs.take_stacks(self.cluster, self.plan, name, may_spy, rounds, pids)

    def remove_finalizers(self) -> None:
        # An instance has no UID yet if its pod was made just before another request failed.
        awaited = {each.uid or each.name for each in self.known if not each.ended}
        self._remove_finalizers(
            pod for name, pod in self.pods.items() if awaited.isdisjoint((name, pod["metadata"]["uid"]))
        )

    def stop_containers(self, overdue: bool) -> None:
        """Give the pods a deadline that has passed.

        That stops a pod as deleting would, but leaves its log, and no gap for an operator to fill.
        """
        # Only where the program may run: a sidecar that ignores SIGTERM would use up the whole grace time.
        statuses = ((pod, pod_to_status(pod, self.container)) for pod in self._live_pods())
        running = (pod for pod, seen in statuses if seen.alive or seen.may_have_started)
        untold = [pod for pod in running if pod["spec"].get("activeDeadlineSeconds") != 1]
        try:
            self._patch(untold, {"spec": {"activeDeadlineSeconds": 1}})
        except Refused:  # A cluster's policy may forbid the change, but must not make a job unstoppable.
            parallel_map(lambda pod: self.cluster.delete("v1", "Pod", pod["metadata"]["name"]), untold)

    def delete(self, force: bool) -> None:
        # Last made, first deleted: an operator's resource must go before the pods that it would bring back.
        self._verify_fence()
        statuses = (pod_to_status(pod, self.container) for pod in self.pods.values())
        # An overloaded node may still not have reported a start. Such a pod keeps its own grace time.
        may_run = any(seen.may_run and seen.why.code is Why.PREPARING for seen in statuses)
        grace = 0 if force else None if may_run else 1
        self._remove_finalizers(self.pods.values())
        # What may not be deleted here could not have been created either.
        for each in reversed(render(self.plan, self.pool.name)):
            if each["kind"] != "Pod" or self._has_few_pods:
                with suppress(Refused):
                    self.cluster.delete(each["apiVersion"], each["kind"], each["metadata"]["name"], grace)
        if not self._has_few_pods:
            with suppress(Refused):
                self.cluster.delete_all("v1", "Pod", self.labels, grace)
        if self.pool.gang == "kueue":
            # Until its Workload goes, Kueue keeps a group's quota, and its finalizers on the pods.
            for api_version in KUEUE_VERSIONS:
                with suppress(Refused):
                    self.cluster.delete(api_version, "Workload", object_name(self.plan, self.pool.name))

    def _plan_to_create(self) -> Plan:
        # A finalizer that the account could not take off again would keep the pod for ever.
        finalizer = self.plan.finalizer and not rights.lacking(
            self.cluster, [PATCH_PODS], self.cluster.namespace
        )
        return replace(self.plan, finalizer=finalizer)

    @property
    def _barrier_is_open(self) -> bool:
        return all(labels.BARRIER in pod["metadata"].get("annotations", {}) for pod in self._live_pods())

    @property
    def _has_few_pods(self) -> bool:
        """These go by name: for a label, the API server may have to read every pod of the namespace."""
        return not self.plan.operator and len(self.plan.instances_in(self.pool.name)) <= FEW_PODS

    def _read_pods(self) -> list[dict]:
        if not self._has_few_pods:
            if self.elsewhere:
                health.probe(self.cluster)
            return self.cluster.list("v1", "Pod", self.labels)
        names = [each.name for each in self.plan.instances_in(self.pool.name)]
        found = parallel_map(lambda name: self.cluster.get("v1", "Pod", name), names)
        return [
            pod for pod in found if pod and self.labels.items() <= pod["metadata"].get("labels", {}).items()
        ]

    def _create(self, manifest: dict) -> None:
        try:
            made = self.cluster.create(manifest)
        except Refused as error:
            if error.status != 409 or "already exists" not in error.message:
                raise
            if manifest["kind"] == "ConfigMap":  # An earlier release may have made it, with fewer files.
                self.cluster.patch(
                    "v1", "ConfigMap", manifest["metadata"]["name"], {"data": manifest["data"]}
                )
        else:
            if manifest["kind"] == "Pod":
                self.pods[made["metadata"]["name"]] = made
            elif (manifest["apiVersion"], manifest["kind"]) in RESOURCES.values():
                self.resource = made

    def _provide_group(self, group: dict) -> bool:
        """Create the PodGroup for an operator that makes none. Return False while that is not known."""
        self.resource = self.resource or self.cluster.get(*RESOURCES[self.plan.operator], self.plan.name)
        if self.resource is None:
            return False
        # Kubeflow's has the same name as ours, so it does not matter who comes first.
        if self.plan.operator == "ascendjob":
            if self._queue.operators_group():
                return True
            if not operators.makes_pods(self.resource):
                return False
        self._create(operators.owned_by(self.resource, group))
        return True

    def _check_first(self) -> None:
        """Raise `Refused` for what the cluster would take without a word, and then do wrong."""
        if self.pods or self.resource:
            return
        plan, pool = self.plan, self.pool.name
        # An operator would make as many pods as the quota allows. In a cluster's queue, the job can wait.
        if plan.operator and not self.pool.gang:
            refusal = quota.refusal_of_whole_task(plan, pool, self.cluster)
        else:
            refusal = bypasses_kueue(plan, pool, self.cluster)
        if refusal:
            raise Refused(HTTPStatus.FORBIDDEN, refusal)

    def _isolate(self, policy: dict) -> Reason | None:
        """Create the NetworkPolicy. Where the account may not, the job runs without, and this says so."""
        try:
            self._create(policy)
        except Refused as error:
            if error.may_pass:
                raise
            return because(Why.NOT_ISOLATED, pool=self.pool.name, message=error.message)
        return None

    def _refused(self, error: Refused) -> PoolStatus:
        if error.may_pass:
            return PoolStatus(note=error.message, incomplete=True)
        message = error.message
        if quota.passes_with_time(message, pods=len(self.plan.instances_in(self.pool.name))):
            message = quota.refusal_of_whole_task(self.plan, self.pool.name, self.cluster)
            if not message or quota.passes_with_time(message):
                return PoolStatus(
                    quota_full=because(Why.QUOTA_FULL, pool=self.pool.name, message=error.message)
                )
        return PoolStatus(refusal=self._refusal(message))

    def _refusal(self, message: str) -> Reason:
        return because(Why.REFUSED, pool=self.pool.name, message=message)

    def _status_of(self, pod: dict) -> InstanceStatus:
        devices = pod["metadata"].get("annotations", {}).get(self.pool.profile.rank_table_annotation, "")
        return replace(pod_to_status(pod, self.container), devices=devices)

    def _live_pods(self) -> Iterable[dict]:
        for pod in self.pods.values():
            if (
                pod["status"]["phase"] in ("Pending", "Running")
                and "deletionTimestamp" not in pod["metadata"]
            ):
                yield pod

    def _annotate(self, name: str, value: str, wanted: Callable[[dict], bool]) -> list[str]:
        """Return the names of the pods that lacked it."""
        pods = (pod for pod in self._live_pods() if pod["metadata"].get("annotations", {}).get(name) != value)
        lacking = list(filter(wanted, pods))
        self._patch(lacking, {"metadata": {"annotations": {name: value}}})
        return [pod["metadata"]["name"] for pod in lacking]

    def _patch(self, pods: Iterable[dict], changes: dict) -> None:
        def patch(pod: dict) -> None:
            try:
                self.cluster.patch("v1", "Pod", pod["metadata"]["name"], changes)
            except Refused as error:
                if error.status != 404:
                    raise

        if pods := list(pods):
            self._verify_fence()
            parallel_map(patch, pods)

    def _remove_finalizers(self, pods: Iterable[dict]) -> None:
        def remove(pod: dict) -> None:
            with suppress(Refused):  # The search for orphans tries again.
                self.cluster.remove_finalizer(pod["metadata"]["name"], labels.FINALIZER)
                pod["metadata"]["finalizers"].remove(labels.FINALIZER)

        if held := [pod for pod in pods if labels.FINALIZER in pod["metadata"].get("finalizers", [])]:
            self._verify_fence()
            parallel_map(remove, held)

    def _verify_fence(self) -> None:
        """Raise if this console is a copy, which the monitor may not have found out yet."""
        if not self.fence_verified:
            for cluster in self.fenced:
                fencing.verify(cluster)
            self.fence_verified = True

    def _find_pulls_under_way(self, instances: dict[str, InstanceStatus]) -> None:
        # A pod's status shows the last failure for as long as the next pull lasts, so only events tell.
        failed = [name for name, seen in instances.items() if seen.why.code == Why.IMAGE_PULL]
        if not failed:
            return
        began, ended = (latest_events(self.cluster, {"reason": reason}) for reason in ("Pulling", "Failed"))
        for name in failed:
            seen = instances[name]
            if seen.uid in began and (
                seen.uid not in ended or event_time(began[seen.uid]) > event_time(ended[seen.uid])
            ):
                instances[name] = replace(seen, why=because(Why.PULLING_AGAIN, instance=name), unsure=True)

    def _read_retained_results(self, instances: dict[str, InstanceStatus]) -> None:
        # A retained container turns unready when its command ends, but a new one is unready too.

        def read(name: str) -> None:
            pod, seen = self.pods[name], instances[name]
            if self.plan.has_barrier and labels.BARRIER not in pod["metadata"].get("annotations", {}):
                instances[name] = replace(seen, unsure=True)
            else:
                instances[name] = retained.with_result(seen, pod, self.container, self.cluster)

        running = [name for name, seen in instances.items() if seen.state == InstanceState.RUNNING]
        unready = [name for name in running if not container_status(self.pods[name], self.container)["ready"]]
        has_result = {each.name for each in self.known if each.exit_code is not None}
        parallel_map(read, [name for name in unready if name not in has_result])

    @property
    def _queue(self) -> ClusterQueue:
        return ClusterQueue(self.cluster, self.plan, self.pool.name, list(self.pods.values()), self.resource)

    def _find_evictions(self, instances: dict[str, InstanceStatus]) -> None:
        # Kueue evicts an operator's job by suspending it, so its pods look merely deleted.
        known = {each.name for each in self.known if each.ended}
        deleted = [
            name for name, seen in instances.items() if seen.why.code == Why.DELETED and name not in known
        ]
        if deleted and (message := self._queue.eviction()):
            for name in deleted:
                instances[name] = replace(
                    instances[name], why=because(Why.PREEMPTED, instance=name, message=message)
                )

    def _with_cause_of_wait(self, status: PoolStatus) -> PoolStatus:
        """Add what the queue or the operator says about pods that are not placed. Neither overrules a pod."""
        failed = condition(self.resource or {}, "Failed")
        if failed and not self.pods:
            return replace(status, refusal=self._refusal(message_of(failed)))
        if (note := self._queue.why_waiting()) is not None:
            return replace(status, queued=True, note=note)
        if self.resource is None or sum(bool(each.uid) for each in self.known) == len(self.plan.instances):
            return status
        error = operators.pod_error(self.cluster, self.resource)
        if operators.is_refusal(error):
            refused = self._refused(Refused(HTTPStatus.FORBIDDEN, error))
            return replace(status, note=refused.note, refusal=refused.refusal, quota_full=refused.quota_full)
        note = operators.why_no_pods(self.resource)
        return replace(status, note=note and (error or note))
