"""PyTorch: every instance learns where rank 0 listens, in the variables that torchrun lines use."""

import re
from collections.abc import Iterable

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from jobs.findings import Finding, warning
from jobs.kinds.base import Kind, Role
from jobs.plan import Address, InstancePlan, Launch, Plan, Variables
from jobs.spec import Task

LITERAL_OPTION = re.compile(r"--(nnodes|nproc[_-]per[_-]node)(?:=|\s+)[\"']?(\d{1,9})(?![\d:])")


class PyTorch(Kind):
    name = "pytorch"
    label = "PyTorch"
    summary = _("Every instance runs your command, usually torchrun.")
    roles = (Role("master", "Master", leader=True), Role("worker", "Worker"))
    variables = {
        "MASTER_ADDR": _("The address of rank 0"),
        "MASTER_PORT": _("Its port: 29500, or a free one where the network is shared"),
        "NNODES": _("The number of instances"),
        "NODE_RANK": _("This instance's place among them, from 0"),
        "NPROC_PER_NODE": _("This instance's cards, or 1 with none"),
        "PET_*": _("The same five, so that a bare “torchrun train.py” works"),
    }
    operators = ("pytorchjob", "ascendjob")
    runs_across_pools = True

    def counts(self, launch: Launch, task: Task) -> dict[str, int]:
        masters = int(task is launch.spec.tasks[0])
        return {"master": masters, "worker": task.instances - masters}

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        processes = instance.size.accelerators or 1
        variables: Variables = {
            "MASTER_ADDR": Address.LEADER if plan.gated else plan.address(instance),
            "MASTER_PORT": str(plan.port),
            "NNODES": str(len(plan.instances)),
            "NODE_RANK": str(instance.rank),
            "NPROC_PER_NODE": str(processes),
        }
        return variables | {f"PET_{name}": value for name, value in variables.items()}

    def complete(self, plan: Plan) -> Plan:
        """On Ascend, add what its operator would: the vendor's start scripts read these."""
        cards = sum(each.size.accelerators for each in plan.instances)
        for each in plan.instances:
            own = each.size.accelerators
            if own and plan.launch.pools[each.pool].profile.vendor == "ascend":
                each.env.update(
                    RANK=str(each.rank),
                    WORLD_SIZE=str(cards),
                    LOCAL_WORLD_SIZE=str(own),
                    LOCAL_RANK=",".join(map(str, range(own))),
                )
        return plan

    def check(self, plan: Plan) -> Iterable[Finding]:
        for command, pool, cards in {(i.command, i.pool, i.size.accelerators): 0 for i in plan.instances}:
            field = plan.spec.field_of(plan.spec.task_in(pool), "command")
            for option, given in LITERAL_OPTION.findall(command):
                if option == "nnodes" and int(given) != len(plan.instances):
                    message = gettext("--nnodes is %(given)s, but the job has %(count)d. Write $NNODES.")
                    yield warning(field, message, given=given, count=len(plan.instances))
                elif option != "nnodes" and int(given) != (cards or 1):
                    message = gettext(
                        "--%(option)s is %(given)s, but the number of cards per instance is %(count)d. "
                        "Write $NPROC_PER_NODE."
                    )
                    yield warning(field, message, option=option, given=given, count=cards)
