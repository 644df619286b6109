"""MindSpore: the Workers register with a Scheduler, which runs the same program in another role."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from core.languages import gettext
from jobs.planning import shell
from jobs.planning.findings import Finding, error, warning
from jobs.planning.kinds import across
from jobs.planning.kinds.base import Kind, ReplicaRole, leaders_in
from jobs.planning.kinds.stand_ins import stand_ins
from jobs.planning.plan import Address, InstancePlan, Plan, ResolvedSpec
from jobs.planning.spec import Task
from jobs.runtime import script

MSRUN_MODULE = "mindspore.parallel.cluster.run"


class MindSpore(Kind):
    name = "mindspore"
    label = "MindSpore"
    summary = _(
        "Workers run your command. With more than one accelerator, so does a Scheduler that has none."
    )
    roles = (
        ReplicaRole("scheduler", "Scheduler", leader=True, auxiliary=True, has_cards=False),
        ReplicaRole("worker", "Worker"),
    )
    variables = {
        "MS_ROLE": _("MS_SCHED or MS_WORKER. A job without a Scheduler gets none of these variables."),
        "MS_SCHED_HOST": _("The Scheduler's address"),
        "MS_SCHED_PORT": _("Its port: 2222, or a free one where the network is shared"),
        "MS_WORKER_IP": _("This instance's own address"),
        "MS_NODE_RANK": _("This Worker's place among the Workers, from 0"),
        "MS_LOCAL_WORKER": _("The processes to start here: one for each accelerator, or 1 with none"),
        "MS_WORKER_NUM": _("The processes of all Workers"),
    }
    sample_command = "msrun train.py"
    operators = ("ascendjob",)
    default_port = 2222
    runs_across_pools = True

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        own = task.roles.get("worker")
        workers = task.instances if own is None or own.instances is None else own.instances
        alone = workers <= 1 and resolved.size(task, "worker").accelerators <= 1
        schedulers = 0 if alone and not resolved.cross_pool else leaders_in(resolved, task)
        return {"scheduler": schedulers, "worker": task.instances}

    def complete(self, plan: Plan) -> Plan:
        computing = [each for each in plan.instances if each.role == "worker" or each.size.accelerators]
        if not computing:
            return plan
        add_variables(plan, computing)
        files = stand_ins(["msrun"], "mindspore/msrun.sh")
        if plan.resolved.shares_network:
            files["workers_only.py"] = script("mindspore/workers_only.py")
        return replace(plan, control_files=files)

    def check(self, plan: Plan) -> Iterable[Finding]:
        if plan.resolved.cross_pool:
            yield from across.check_vendors(plan)
            yield from check_same_processes(plan)

    def check_new_job(self, plan: Plan) -> Iterable[Finding]:
        for instance in {(each.pool, each.command): each for each in plan.instances}.values():
            field = plan.spec.command_field(plan.spec.task_in(instance.pool), instance.role)
            yield from check_start(plan, instance, field)


def add_variables(plan: Plan, computing: list[InstancePlan]) -> None:
    ranks = {each.name: rank for rank, each in enumerate(computing)}
    total = sum(each.processes for each in computing)
    for each in plan.instances:
        host = Address.LEADER if each.rank else Address.OWN
        processes = each.processes if each.name in ranks else computing[0].processes
        # See msrun.sh.
        sizes = len(computing), ranks.get(each.name, -1), processes, total, plan.port
        each.env.update(TRAINSHED_MSRUN=" ".join(map(str, sizes)), TRAINSHED_MSRUN_HOST=host)
        if len(plan.instances) > 1:
            each.env["MS_WORKER_IP"] = Address.OWN  # Or it takes the machine's first interface.
        if not plan.leader.leader:
            continue
        each.env.update(
            MS_ROLE="MS_SCHED" if each.leader else "MS_WORKER",
            MS_SCHED_HOST=host,
            MS_SCHED_PORT=str(plan.port),
            MS_NODE_RANK=str(ranks.get(each.name, 0)),
            MS_LOCAL_WORKER=str(processes),
            MS_WORKER_NUM=str(total),
            MS_SERVER_NUM="0",
        )
        if plan.resolved.pools[each.pool].profile.vendor == "ascend":
            each.env["NPU_POD"] = "true" if each.size.accelerators else "false"


def check_same_processes(plan: Plan) -> Iterator[Finding]:
    """msrun numbers the ranks as if every Worker had as many as its own. A script may start them itself."""
    if field := across.field_of_other_size(plan, lambda each: each.processes):
        commands = {each.command for each in plan.instances}
        certain = any(found.program == "msrun" for each in commands for found in shell.commands(each))
        message = gettext(
            "msrun needs the same number of accelerators in every Worker, and the tasks differ."
        )
        yield (error if certain else warning)(field, message)


def check_start(plan: Plan, instance: InstancePlan, field: str) -> Iterator[Finding]:
    commands = shell.commands(instance.command)
    for each in commands:
        by_path = each.program == "msrun" and each.call[0].value != "msrun"
        as_module = is_python(each) and any(word.value == MSRUN_MODULE for word in each.call)
        if len(plan.instances) > 1 and (by_path or as_module):
            message = gettext("Started this way, msrun would not know the other instances. Write just msrun.")
            yield error(field, message)
            return
    if instance.size.accelerators > 1 and len(commands) == 1 and is_python(commands[0]):
        message = gettext(
            "This starts one process for %(count)d %(unit)ss. Unless it starts more itself, "
            "write msrun in place of python."
        )
        unit = plan.resolved.pools[instance.pool].profile.unit
        yield warning(field, message, count=instance.size.accelerators, unit=unit)


def is_python(command: shell.SimpleCommand) -> bool:
    return bool(re.fullmatch(r"python[\d.]*", command.program))
