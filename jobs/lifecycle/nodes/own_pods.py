"""A pool's own node test, in pods that it starts from the admin's image."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from core.languages import Translatable
from core.languages import gettext as _
from jobs.lifecycle import trial
from jobs.lifecycle.drivers.kubernetes import KubernetesDriver
from jobs.lifecycle.drivers.status import InstanceStatus, PoolStatus
from jobs.lifecycle.nodes.tester import Place, Tester
from jobs.logs.masking import Masker
from jobs.models import NodeTest, Why
from jobs.nodes.requests import image_of, testable_nodes
from jobs.nodes.rounds import Result
from jobs.planning import InstancePlan, Plan, make_plan
from pools.capacity.node import PoolNode
from pools.installation import installation_id
from pools.kube import ClusterError
from pools.models import Pool
from pools.sizes import GIB, MIB, Size

LIFETIME_SECONDS = 1800
START_SECONDS, SILENT_SECONDS = 300, 45  # For a pod to run, and for its node to say anything about it.
LEAST_JOB_CPU = 1000  # Most nodes run some small service, such as DNS.


def test_in_own_pods(test: NodeTest) -> dict[str, Result]:
    if not (plan := _plan(test)):
        return {}
    busy = _nodes_with_jobs(test.pool)
    with _started(KubernetesDriver(test.pool, plan, [])) as (driver, status):
        places, results = {}, {}
        any_runs = any(each.alive for each in status.instances.values())
        for each in plan.instances:
            seen = status.instances.get(each.name)
            if seen and seen.alive:
                places[each.node] = Place(each, seen.address)
            elif any_runs and _is_silent(driver, each.name):
                results[each.node] = Result("failed", _("It does not answer: it took no notice of its pod."))
            else:
                results[each.node] = Result("untested", _why_not_started(status, seen))
        results |= Tester(driver.cluster, plan, places, Masker([])).judge()
    # Otherwise a job could have its node closed to everyone, by keeping the node's network busy.
    for node in (busy | _nodes_with_jobs(test.pool)) & results.keys():
        if results[node].result == "slow":
            results[node] = Result(
                "untested", _("%s Jobs were running on it, which may be why.") % results[node].detail
            )
    return results


def _nodes_with_jobs(pool: Pool) -> set[str]:
    return {node.name for node in testable_nodes(pool) if node.ours or _runs_others_jobs(node)}


def _runs_others_jobs(node: PoolNode) -> bool:
    others = node.foreign - node.system
    return others.accelerators > 0 or others.cpu >= LEAST_JOB_CPU


def _plan(test: NodeTest) -> Plan | None:
    pool = test.pool
    nodes = [node for node in testable_nodes(pool) if node.name in test.nodes]
    if not (nodes and image_of(pool)):
        return None
    owner = hashlib.sha256(f"{installation_id()}-test-{test.pk}".encode()).hexdigest()[:10]
    task = {"image": image_of(pool), "instances": len(nodes), "resources": {"cpu": "500m", "memory": "256Mi"}}
    resolved = trial.resolve_own_job(pool, "node-test", owner, task, LIFETIME_SECONDS)
    snapshot = resolved.pools[pool.name]
    # Each pod goes its own way, so that one bad node holds up no other.
    snapshot.operator, snapshot.gang, snapshot.excluded_nodes = "", "", []
    plan = replace(make_plan(resolved), finalizer=False)
    legal = snapshot.profile.distributed_card_counts

    def on_node(instance: InstancePlan, name: str, free: int) -> InstancePlan:
        # The tools image cannot use accelerators.
        usable = [count for count in legal or [free] if 0 < count <= free] if pool.node_test_image else []
        size = (
            Size(cpu=1000, memory=4 * GIB + max(usable) * 512 * MIB, accelerators=max(usable))
            if usable
            else None
        )
        return replace(instance, node=name, size=size or instance.size)

    pairs = zip(plan.instances, nodes, strict=True)
    return replace(plan, instances=[on_node(each, node.name, node.free.accelerators) for each, node in pairs])


@contextmanager
def _started(driver: KubernetesDriver) -> Iterator[tuple[KubernetesDriver, PoolStatus]]:
    """Create the pods, and wait until each runs or is seen not to. Remove them afterwards."""
    trial.remove(driver)  # A worker that died may have left them.
    try:
        status, began = driver.create(driver.plan.instances, {}), time.monotonic()
        while (
            not (status.refusal or status.quota_full) and (waited := time.monotonic() - began) < START_SECONDS
        ):
            late = [name for name, seen in status.instances.items() if not seen.alive]
            stuck = waited > SILENT_SECONDS and all(_is_stuck(driver, status, name) for name in late)
            if len(status.instances) == len(driver.plan.instances) and (stuck or not late):
                break
            time.sleep(1)
            status = driver.create(driver.plan.instances, {}) if status.incomplete else driver.observe()
        yield driver, status
    finally:
        with suppress(ClusterError):
            driver.observe()
            driver.delete(force=True)  # A node that is cut off would never confirm.


def _is_silent(driver: KubernetesDriver, name: str) -> bool:
    pod = driver.pods.get(name)
    return bool(
        pod
        and pod["spec"].get("nodeName")
        and "startTime" not in pod["status"]
        and pod["status"]["phase"] == "Pending"
    )


def _is_stuck(driver: KubernetesDriver, status: PoolStatus, name: str) -> bool:
    return _is_silent(driver, name) or status.instances[name].why.code not in (Why.PREPARING, Why.FETCHING)


def _why_not_started(status: PoolStatus, seen: InstanceStatus | None) -> str:
    why = status.refusal or status.quota_full or (seen and seen.why)
    return _("Its pod did not start. %s") % Translatable.of(lambda: why.sentence if why else status.note)
