"""JAX: each instance runs one process, which a bare jax.distributed.initialize() joins to the others."""

from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from core.languages import gettext
from jobs.planning import shell
from jobs.planning.findings import Finding, warning
from jobs.planning.kinds.base import Kind, ReplicaRole
from jobs.planning.plan import InstancePlan, Plan, ResolvedSpec, Variables
from jobs.planning.render.variables import configured
from jobs.planning.spec import Task

PROXIES = {"grpc_proxy", "https_proxy", "http_proxy"}  # gRPC reads them in lower case only.
LAUNCHERS = ("mpirun", "mpiexec", "srun", "torchrun")


class Jax(Kind):
    name = "jax"
    label = "JAX"
    summary = _("Every instance runs your command as one JAX process.")
    roles = (ReplicaRole("coordinator", "Coordinator", leader=True), ReplicaRole("worker", "Worker"))
    variables = {
        "JAX_COORDINATOR_ADDRESS": _("The address and port of process 0"),
        "JAX_NUM_PROCESSES": _("The number of instances"),
        "JAX_PROCESS_ID": _("This instance's place among them, from 0"),
        "JAX_LOCAL_DEVICE_IDS": _("All of this instance’s accelerators"),
    }
    notes = _("Call <code>jax.distributed.initialize()</code> first in your script. It needs no arguments.")
    default_port = 1234
    runs_across_pools = True

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        coordinators = 1 if task is resolved.spec.tasks[0] else 0
        return {"coordinator": coordinators, "worker": task.instances - coordinators}

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        count, rank = str(len(plan.instances)), str(instance.rank)
        variables: Variables = {
            "JAX_NUM_PROCESSES": count,
            "JAX_PROCESS_ID": rank,
            "JAX_LOCAL_DEVICE_IDS": ",".join(map(str, range(instance.processes))),
            # JAX ignores the first two. It reads Open MPI's instead, if this variable is there at all.
            "OMPI_MCA_orte_hnp_uri": "",
            "OMPI_COMM_WORLD_SIZE": count,
            "OMPI_COMM_WORLD_RANK": rank,
            "OMPI_COMM_WORLD_LOCAL_RANK": "0",
        }
        if plan.resolved.pools[instance.pool].local:
            variables["JAX_COORDINATOR_BIND_ADDRESS"] = f"127.0.0.1:{plan.port}"
        return variables

    def complete(self, plan: Plan) -> Plan:
        return replace(plan, leader_endpoint="JAX_COORDINATOR_ADDRESS")

    def check(self, plan: Plan) -> Iterable[Finding]:
        if len({each.size.accelerators for each in plan.instances}) > 1:
            message = gettext("Most JAX programs need the same number of accelerators in every instance.")
            yield warning("tasks.0.instances", message)
        for task in plan.spec.tasks:
            yield from check_task(plan, task)


def check_task(plan: Plan, task: Task) -> Iterable[Finding]:
    has_cards = any(each.size.accelerators for each in plan.instances_in(task.pool))
    if has_cards and plan.resolved.pools[task.pool].profile.vendor == "ascend":
        message = gettext(
            "JAX itself cannot use NPUs. Unless the image has a plugin, it computes on the CPU."
        )
        yield warning(plan.spec.field_of(task, "pool"), message)
    given = configured(plan.resolved, task.pool).keys()
    if (proxies := given & PROXIES) and not given & {"no_proxy", "no_grpc_proxy"}:
        message = gettext(
            "With %(name)s set, JAX tries to reach its coordinator through that proxy. "
            "Put the pods' network in no_proxy."
        )
        yield warning("env", message, name=min(proxies))
    for field, command in plan.spec.commands_of(task).items():
        for launcher in sorted({each.program for each in shell.commands(command)}.intersection(LAUNCHERS)):
            message = gettext("Every instance runs this command already. Start the script without %(name)s.")
            yield warning(field, message, name=launcher)
