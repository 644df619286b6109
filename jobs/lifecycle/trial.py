"""The check-up's trial job, which starts as the pool's jobs do, through its operator and its queue."""

import hashlib
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from accounts.models import Workspace
from core.languages import Translatable
from core.languages import gettext as _
from jobs.lifecycle.drivers.kubernetes import KubernetesDriver
from jobs.lifecycle.drivers.status import PoolStatus
from jobs.models import InstanceState, Reason, Why
from jobs.planning import Plan, ResolvedSpec, make_plan
from jobs.planning.render.objects import merged
from jobs.planning.spec import parse
from jobs.submission.resolve import resolve
from pools.background_test import BackgroundTest
from pools.connectivity.probe import FALLBACK_IMAGE
from pools.installation import installation_id
from pools.kube import ClusterError
from pools.models import Pool
from pools.sizes import Size

LOOKS, PAUSE_SECONDS = 60, 1
LIFETIME_SECONDS = 300  # Ends its pods if the worker dies.
Outcome = tuple[str, str]


class Trial(BackgroundTest):
    column = "trial"
    good_for = {"started": timedelta(minutes=10), "failed": timedelta(minutes=1)}


def trial_plan(pool: Pool, workspace: Workspace | None = None) -> Plan:
    """With a workspace, the plan has the settings of its grant."""
    owner = hashlib.sha256(f"{installation_id()}-{pool.pk}".encode()).hexdigest()[:10]
    # Only Kubeflow's workers have its init container, and on the host's network each needs a node.
    instances = 2 if pool.operator == "pytorchjob" and not pool.profile.settings.host_network else 1
    task = {
        "image": pool.tools_image or next(iter(pool.images), FALLBACK_IMAGE),
        "instances": instances,
        "resources": {"cpu": "50m", "memory": "64Mi"},
    }
    resolved = resolve_own_job(pool, "check-up", owner, task, LIFETIME_SECONDS, workspace)
    return replace(make_plan(resolved), finalizer=False)


def resolve_own_job(
    pool: Pool, name: str, job_id: str, task: dict, seconds: int, workspace: Workspace | None = None
) -> ResolvedSpec:
    """Resolve a job whose pods only sleep. Its labels are no installation's, so it is taken for no orphan."""
    task = task | {"pool": pool.name, "command": f"sleep {seconds}"}
    spec = parse({"name": name, "kind": "pytorch", "stop_grace_seconds": 1, "tasks": [task]})
    resolved = resolve(spec, workspace or Workspace(pk=0), job_id, pools=[pool])
    snapshot = resolved.pools[pool.name]
    if snapshot.limits.requests.memory:  # A LimitRange may forbid so small a size, but not its own defaults.
        resolved.spec.tasks[0].resources = None
        snapshot.default_size = Size()
    snapshot.secret_names = []
    snapshot.profile.pod_patch = merged(
        snapshot.profile.pod_patch, {"spec": {"activeDeadlineSeconds": seconds}}
    )
    resolved.installation = f"{name}-{job_id}"
    return resolved


def run(pool: Pool) -> None:
    driver = KubernetesDriver(pool, trial_plan(pool), [])
    try:
        remove(driver)  # An interrupted trial may have left it.
        outcome = _start(driver)
    except ClusterError as error:
        outcome = "untested", error.message
    with suppress(ClusterError):
        remove(driver)
    Trial.store(pool, *outcome)


def remove(driver: KubernetesDriver) -> None:
    driver.observe()
    for _look in range(LOOKS):
        driver.delete(force=False)
        if not driver.observe().instances:
            return
        time.sleep(PAUSE_SECONDS)


def _start(driver: KubernetesDriver) -> Outcome:
    status = PoolStatus(incomplete=True)
    for _look in range(LOOKS):
        incomplete, status = status.incomplete, driver.observe()
        if incomplete:
            status = driver.create(driver.plan.instances, {})
        if obstacle := _obstacle(driver.plan, status):
            return obstacle
        if sum(each.alive for each in status.instances.values()) == len(driver.plan.instances):
            return _check_domain(driver)
        time.sleep(PAUSE_SECONDS)
    return _why_late(driver, status)


def _obstacle(plan: Plan, status: PoolStatus) -> Outcome | None:
    if status.refusal:
        return "failed", _worded(status.refusal)
    if status.quota_full:
        return "untested", _worded(status.quota_full)
    image = plan.spec.tasks[0].image
    for seen in status.instances.values():
        if seen.why.code in (Why.IMAGE_PULL, Why.IMAGE_INVALID) and image in seen.why.args["message"]:
            return "untested", _(
                "The image %s cannot be pulled. Name one that can, on the Images tab."
            ) % image
        if seen.state == InstanceState.FAILED or seen.why.code in (Why.IMAGE_PULL, Why.CONTAINER_CONFIG):
            return "failed", _worded(seen.why)
    return None


def _why_late(driver: KubernetesDriver, status: PoolStatus) -> Outcome:
    reasons = [each.why for each in status.instances.values() if each.why.code]
    # Volcano marks every pod that it holds back, so unmarked ones are in nobody's queue.
    unseen = driver.pool.gang == "volcano" and status.instances and not reasons
    if status.queued and not unseen:
        return "untested", _("It still waits in the queue. %s") % status.note
    if len(status.instances) < len(driver.plan.instances):
        return "failed", status.note
    if reasons:
        return "untested", _worded(reasons[0])
    message = _("The scheduler “%s” did not place its pods. Check the scheduler name in the pool's settings.")
    return "failed", message % (driver.pool.scheduler_name or "default-scheduler")


def _check_domain(driver: KubernetesDriver) -> Outcome:
    resolver = driver.cluster.run(driver.plan.leader.name, driver.container, ["cat", "/etc/resolv.conf"])[1]
    prefix = f"{driver.pool.namespace}.svc."
    domains = [word.removeprefix(prefix).rstrip(".") for word in resolver.split() if word.startswith(prefix)]
    if domains and driver.pool.cluster_domain not in domains:
        message = _(
            "The cluster's domain is %s, so the instances of MPI and Slurm jobs would not find each other. "
            "Enter it as the cluster domain in the pool's settings."
        )
        return "failed", message % domains[0]
    return "started", ""


def _worded(why: Reason) -> str:
    return Translatable.of(lambda: why.sentence)
