"""Whether the cluster's own queue would take a job."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from kubernetes.utils import parse_quantity

from core.languages import gettext as _
from jobs.planning import Finding, Plan, error, warning
from jobs.planning.render.operators import plan_to_operator_job
from jobs.planning.render.queues import priority_class
from jobs.planning.render.resources import total_resources
from jobs.planning.render.samples import sample_pod
from pools.kube import KubeClient, Refused
from pools.queues import priority_class_problem, read_queue


def check_queue(plan: Plan, pool_name: str, cluster: KubeClient, field: str) -> Iterator[Finding]:
    pool, ask = plan.resolved.pools[pool_name], _("%(problem)s Ask the pool's admin.")
    with suppress(Refused):  # The dry runs report it.
        if problem := bypasses_kueue(plan, pool_name, cluster):
            yield error(field, ask, problem=problem)
    queue = read_queue(cluster, pool.gang, pool.queue)
    requests = total_resources([each.size for each in plan.instances_in(pool_name)], pool)["requests"]
    asked = {name for name, amount in requests.items() if parse_quantity(amount) != Decimal()}
    if problem := queue.problem or queue.uncovered(asked):
        # Volcano refuses such a job. Kueue keeps it until the queue is mended.
        yield (error if pool.gang == "volcano" else warning)(field, ask, problem=problem)
    if (name := priority_class(plan, pool_name)) and (
        problem := priority_class_problem(cluster, pool.gang, name)
    ):
        yield error("priority", ask, problem=problem)


def bypasses_kueue(plan: Plan, pool: str, cluster: KubeClient) -> str:
    """Return a sentence if Kueue would hold neither the pods nor their resource. Raises `Refused`."""
    if plan.resolved.pools[pool].gang != "kueue":
        return ""
    if cluster.create(sample_pod(plan, plan.instances_in(pool)[0]), dry_run=True)["spec"].get(
        "schedulingGates"
    ):
        return ""
    if plan.operator and cluster.create(plan_to_operator_job(plan), dry_run=True)["spec"]["runPolicy"].get(
        "suspend"
    ):
        return ""
    message = _(
        "The job would skip Kueue's queue. In Kueue's configuration, integrations.frameworks must list "
        "“pod”, and managedJobsNamespaceSelector must match namespace %(namespace)s."
    )
    return message % {"namespace": cluster.namespace}
