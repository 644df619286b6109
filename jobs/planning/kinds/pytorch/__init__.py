"""PyTorch: every instance learns where rank 0 listens, in the variables that torchrun lines use."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from core.languages import gettext
from jobs.planning import shell
from jobs.planning.findings import Finding, warning
from jobs.planning.kinds.base import Kind, ReplicaRole, Suggestion, leaders_in
from jobs.planning.kinds.pytorch import launchers
from jobs.planning.kinds.stand_ins import stand_ins
from jobs.planning.plan import Address, InstancePlan, Plan, ResolvedSpec, Variables
from jobs.planning.render.variables import chosen
from jobs.planning.spec import Task

ASCEND_OPERATORS_SIZE = "export WORLD_SIZE=$((NNODES * NPROC_PER_NODE))"


class PyTorch(Kind):
    name = "pytorch"
    label = "PyTorch"
    summary = _("Every instance runs your command, usually torchrun.")
    roles = (ReplicaRole("master", "Master", leader=True), ReplicaRole("worker", "Worker"))
    variables = {
        "MASTER_ADDR": _("The address of rank 0"),
        "MASTER_PORT": _("Its port: 29500, or a free one where the network is shared"),
        "NNODES": _("The number of instances"),
        "NODE_RANK": _("This instance's place among them, from 0"),
        "NPROC_PER_NODE": _("This instance's accelerators, or 1 with none"),
        "WORLD_SIZE, RANK": _("The same as NNODES and NODE_RANK"),
        "PET_*": _("The first five, so that a bare “torchrun train.py” works"),
    }
    sample_command = "torchrun train.py"
    options = ("min_instances",)
    operators = ("pytorchjob", "ascendjob")
    runs_across_pools = True

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        masters = leaders_in(resolved, task)
        return {"master": masters, "worker": task.instances - masters}

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        variables: Variables = {
            "MASTER_ADDR": Address.LEADER if plan.has_barrier else plan.address(instance),
            "MASTER_PORT": str(plan.port),
            "NNODES": str(len(plan.instances)),
            "NODE_RANK": str(instance.rank),
            "NPROC_PER_NODE": str(instance.processes),
        }
        variables |= {f"PET_{name}": value for name, value in variables.items()}
        variables |= {"WORLD_SIZE": variables["NNODES"], "RANK": variables["NODE_RANK"]}
        if len(plan.instances) > 1:
            # The c10d rendezvous would hand out a host name, which the other instances may not resolve.
            variables["PET_LOCAL_ADDR"] = Address.OWN
        cards = instance.size.accelerators
        if cards and plan.resolved.pools[instance.pool].profile.vendor == "ascend":
            variables["LOCAL_WORLD_SIZE"] = str(cards)
        if len(plan.instances) > 1 and launchers.SEPARATE_COPIES not in chosen(plan.resolved, instance.pool):
            variables |= for_bare_accelerate(cards)
        return variables

    def complete(self, plan: Plan) -> Plan:
        if len(plan.instances) == 1:
            return plan
        hosts = (f"rank-{each.rank} slots={each.processes}\n" for each in plan.instances)
        files = stand_ins(launchers.PROGRAMS, "pytorch/launcher.sh")
        return replace(plan, control_files=files | {"hostfile": "".join(hosts)})

    def check(self, plan: Plan) -> Iterable[Finding]:
        for instances in by_command(plan):
            first = instances[0]
            field = plan.spec.command_field(plan.spec.task_in(first.pool), first.role)
            yield from launchers.check_launchers(plan, instances, field)
            yield from check_start(plan, first, field)

    def suggestions(self, plan: Plan) -> list[Suggestion]:
        instances = by_command(plan)[0]
        blocked = any(each.blocks for each in launchers.check_launchers(plan, instances, ""))
        if not blocked or instances[0].command != plan.spec.tasks[0].command:
            return []
        command = launchers.corrected(plan, instances)
        return [Suggestion(_("The command for several instances"), command, is_command=True)]


def for_bare_accelerate(cards: int) -> Variables:
    """Return what Accelerate and Trainer need beside WORLD_SIZE, when no launcher has started them."""
    if cards == 0:
        return {"ACCELERATE_USE_CPU": "true"}
    if cards == 1:
        return {"LOCAL_RANK": "0"}
    # Lightning needs LOCAL_RANK unset to start its processes. Without it, older versions of Accelerate would
    # move to the CPU, unless this size, which they read before WORLD_SIZE, is 1.
    return {"MV2_COMM_WORLD_SIZE": "1"}


def by_command(plan: Plan) -> list[list[InstancePlan]]:
    groups = defaultdict(list)
    for each in plan.instances:
        groups[each.pool, each.command, each.size.accelerators].append(each)
    return list(groups.values())


def check_start(plan: Plan, instance: InstancePlan, field: str) -> Iterable[Finding]:
    command, cards = instance.command, instance.size.accelerators
    if cards < 2:
        return
    profile = plan.resolved.pools[instance.pool].profile
    if profile.vendor == "ascend" and "train_start.sh" in command and "WORLD_SIZE=" not in command:
        message = gettext("Ascend's train_start.sh takes WORLD_SIZE for the NPUs. Start with: %(line)s")
        yield warning(field, message, line=ASCEND_OPERATORS_SIZE)
    if len(plan.instances) > 1 and is_bare_python(command):
        message = gettext(
            "This starts one process for %(count)d %(unit)ss. Unless it starts more itself, "
            "as Lightning does, write torchrun in place of python."
        )
        yield warning(field, message, count=cards, unit=profile.unit)


def is_bare_python(command: str) -> bool:
    programs = [each.program for each in shell.commands(command)]
    is_python = len(programs) == 1 and re.fullmatch(r"python[\d.]*", programs[0])
    return bool(is_python) and not any(launchers.calls(command))
