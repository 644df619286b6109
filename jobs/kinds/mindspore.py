"""MindSpore: the Workers register with a Scheduler, which runs the same program in another role."""

from django.utils.translation import gettext_lazy as _

from jobs.kinds.base import Kind, Role
from jobs.plan import Address, InstancePlan, Launch, Plan
from jobs.spec import Task


class MindSpore(Kind):
    name = "mindspore"
    label = "MindSpore"
    summary = _("Workers run your command. With more than one card, so does a Scheduler that has none.")
    roles = (
        Role("scheduler", "Scheduler", leader=True, auxiliary=True, has_cards=False),
        Role("worker", "Worker"),
    )
    variables = {
        "MS_ROLE": _("MS_SCHED or MS_WORKER. A job without a Scheduler gets none of these variables."),
        "MS_SCHED_HOST": _("The Scheduler's address"),
        "MS_SCHED_PORT": _("Its port: 2222, or a free one where the network is shared"),
        "MS_NODE_RANK": _("This Worker's place among the Workers, from 0"),
        "MS_LOCAL_WORKER": _("The processes to start here: one for each card, or 1 with none"),
        "MS_WORKER_NUM": _("The processes of all Workers"),
    }
    operators = ("ascendjob",)
    default_port = 2222

    def counts(self, launch: Launch, task: Task) -> dict[str, int]:
        own = task.roles.get("worker")
        workers = task.instances if own is None or own.instances is None else own.instances
        alone = workers <= 1 and launch.size(task, "worker").accelerators <= 1
        return {"scheduler": int(not alone), "worker": task.instances}

    def complete(self, plan: Plan) -> Plan:
        if not plan.leader.leader:
            return plan
        computing = [each for each in plan.instances if each.role == "worker" or each.size.accelerators]
        ranks = {each.name: rank for rank, each in enumerate(computing)}
        total = sum(map(processes, computing))
        on_ascend = plan.launch.pools[plan.leader.pool].profile.vendor == "ascend"
        for each in plan.instances:
            each.env.update(
                MS_ROLE="MS_SCHED" if each.leader else "MS_WORKER",
                MS_SCHED_HOST=Address.OWN if each.leader else Address.LEADER,
                MS_SCHED_PORT=str(plan.port),
                MS_NODE_RANK=str(ranks.get(each.name, 0)),
                MS_LOCAL_WORKER=str(processes(each if each.name in ranks else computing[0])),
                MS_WORKER_NUM=str(total),
                MS_SERVER_NUM="0",
            )
            if on_ascend:
                each.env["NPU_POD"] = "true" if each.size.accelerators else "false"
        return plan


def processes(instance: InstancePlan) -> int:
    return instance.size.accelerators or 1
