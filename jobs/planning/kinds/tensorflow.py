"""TensorFlow: every instance listens, and finds the others in TF_CONFIG."""

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from core.languages import gettext
from jobs.planning.findings import Finding, error, warning
from jobs.planning.kinds import across
from jobs.planning.kinds.base import Kind, ReplicaRole, check_ports, leaders_in
from jobs.planning.plan import Address, InstancePlan, MountedFile, Plan, ResolvedSpec
from jobs.planning.spec import Task

CLUSTER_FILE = "/etc/tensorflow/cluster.json"
MAX_INLINE_BYTES = 4096
MAX_CLUSTER_BYTES = 127 * 1024  # Linux refuses a variable of 128 KiB.
MAX_ACROSS_POOLS = 2500  # So many fit into that, even with the longest IPv6 addresses.


class TensorFlow(Kind):
    name = "tensorflow"
    label = "TensorFlow"
    summary = _("A Chief, Workers and optional parameter servers run your command.")
    roles = (
        ReplicaRole("chief", "Chief", leader=True),
        ReplicaRole("worker", "Worker"),
        ReplicaRole("ps", "PS", auxiliary=True, has_cards=False),
    )
    variables = {
        "TF_CONFIG": _("Every instance's address, and this one's role and index. Unset with one instance."),
        "CM_*": _("On Ascend: the Chief's address, this instance's rank and the numbers of NPUs"),
    }
    operators = ("ascendjob",)
    default_port = 2222
    runs_across_pools = True

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        chiefs = leaders_in(resolved, task)
        return {"chief": chiefs, "worker": task.instances - chiefs, "ps": 0}

    def port_count(self, plan: Plan) -> int:
        return len(plan.instances)

    def complete(self, plan: Plan) -> Plan:
        if all(pool.profile.vendor == "ascend" for pool in plan.resolved.pools.values()):
            add_ascend_variables(plan)
        if any(each.role == "ps" for each in plan.instances):
            # With ParameterServerStrategy the Workers serve the Chief, and never end.
            instances = [replace(each, auxiliary=not each.leader) for each in plan.instances]
            plan = replace(plan, instances=instances)
        if plan.resolved.cross_pool:
            for each in plan.instances:
                each.env["TRAINSHED_TF_TASK"] = task_json(each)
            return replace(plan, needs_addresses=True)
        cluster = cluster_by_name(plan)
        if not cluster:
            return plan
        if len(cluster) <= MAX_INLINE_BYTES or plan.resolved.pools[plan.leader.pool].local:
            if len(cluster) <= MAX_CLUSTER_BYTES:
                for each in plan.instances:
                    each.env["TF_CONFIG"] = tf_config(cluster, task_json(each))
            return plan
        # A copy of the list in every pod would grow with the square of the job's size.
        instances = [replace(each, command=export_from_file(each) + each.command) for each in plan.instances]
        return replace(plan, instances=instances, files=(MountedFile(CLUSTER_FILE, cluster),))

    def address_script(self, plan: Plan, addresses: list[str]) -> str:
        before, after = map(shlex.quote, tf_config(cluster_json(plan, addresses), "\0").split("\0"))
        return f'[ -n "${{TF_CONFIG:-}}" ] || export TF_CONFIG={before}"$TRAINSHED_TF_TASK"{after}\n'

    def check(self, plan: Plan) -> Iterable[Finding]:
        yield from check_ports(plan, len(plan.instances) if plan.resolved.shares_network else 1)
        if plan.operator and any(each.role == "ps" for each in plan.instances):
            message = gettext("This pool runs an AscendJob, which has no parameter servers. Set this to 0.")
            yield error("tasks.0.roles.ps.instances", message)
        if plan.resolved.cross_pool:
            yield from check_across_pools(plan)
        elif len(cluster_by_name(plan)) > MAX_CLUSTER_BYTES:
            message = gettext(
                "TF_CONFIG cannot list so many instances. Use fewer, or shorten the job's name."
            )
            yield error("tasks.0.instances", message)


def check_across_pools(plan: Plan) -> Iterator[Finding]:
    if len(plan.instances) > MAX_ACROSS_POOLS:
        message = gettext("Across pools, TF_CONFIG can list at most %(limit)d instances.")
        yield error("tasks.0.instances", message, limit=MAX_ACROSS_POOLS)
    if any(each.role == "ps" for each in plan.instances):
        return
    yield from across.check_vendors(plan)
    if field := across.field_of_other_size(plan, lambda each: each.size.accelerators):
        message = gettext(
            "MultiWorkerMirroredStrategy needs the same number of accelerators in every instance, "
            "and the tasks differ."
        )
        yield warning(field, message)


def cluster_by_name(plan: Plan) -> str:
    """Return TF_CONFIG's cluster for a job in one pool.

    It is empty with one instance, and in an AscendJob, where only the Chief has a name in DNS.
    """
    if len(plan.instances) == 1 or plan.operator:
        return ""
    return cluster_json(plan, [plan.address(each) for each in plan.instances])


def cluster_json(plan: Plan, addresses: list[str]) -> str:
    cluster: dict[str, list[str]] = {}
    for each, address in zip(plan.instances, addresses, strict=True):
        host = f"[{address}]" if ":" in address else address
        cluster.setdefault(each.role, []).append(f"{host}:{plan.port_of(each)}")
    return json.dumps(cluster, separators=(",", ":"))


def task_json(instance: InstancePlan) -> str:
    return f'{{"type":"{instance.role}","index":{instance.index}}}'


def tf_config(cluster: str, task: str) -> str:
    return f'{{"cluster":{cluster},"task":{task},"environment":"cloud"}}'


def export_from_file(instance: InstancePlan) -> str:
    value = tf_config(f"'\"$(cat {CLUSTER_FILE})\"'", task_json(instance))
    return f"[ -n \"${{TF_CONFIG:-}}\" ] || export TF_CONFIG='{value}'; "


def add_ascend_variables(plan: Plan) -> None:
    """Add the variables that the Ascend operator would set, which the vendor's start scripts read."""
    holders = [each for each in plan.instances if each.size.accelerators]
    cards = sum(each.size.accelerators for each in holders)
    for rank, each in enumerate(holders):
        each.env.update(
            CM_CHIEF_IP=Address.OWN if each.leader else Address.LEADER,
            CM_CHIEF_PORT=str(plan.port),
            CM_CHIEF_DEVICE="0",
            CM_WORKER_IP=Address.OWN,
            CM_RANK=str(rank),
            CM_LOCAL_WORKER=str(each.size.accelerators),
            CM_WORKER_SIZE=str(cards),
        )
