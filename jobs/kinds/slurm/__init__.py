"""Slurm: the instances form a cluster for this one job, and the command is its batch script."""

import shlex
from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from jobs.findings import Finding
from jobs.kinds.base import Hint, Kind, Role, check_ports, check_preparation, own_command, script
from jobs.kinds.slurm import config, directives
from jobs.kinds.slurm.checks import check_script
from jobs.kinds.slurm.submission import SCRIPT, Submission, fit
from jobs.plan import File, InstancePlan, Launch, Plan
from jobs.spec import Task

NODE = ("/bin/sh", f"{config.FOLDER}/node.sh")


class Slurm(Kind):
    name = "slurm"
    label = "Slurm"
    summary = _("A Master and Workers form a Slurm cluster that runs your batch script. Any image will do.")
    roles = (
        Role("master", "Master", leader=True, auxiliary=True, has_cards=False, runs_program=False),
        Role("worker", "Worker"),
    )
    variables = {
        "SLURM_JOB_NODELIST": _("The Workers. “scontrol show hostnames” lists them one by one."),
        "SLURM_NNODES": _("Their number"),
        "SLURM_PROCID": _("Under srun: this task's rank, from 0"),
        "SLURM_GPUS_ON_NODE": _("This Worker's cards"),
    }
    default_port = 6817
    runs_locally = False
    as_run_user = (*NODE, "enter")

    def counts(self, launch: Launch, task: Task) -> dict[str, int]:
        return {"master": 1, "worker": task.instances}

    def port_count(self, plan: Plan) -> int:
        return len(plan.instances)

    def complete(self, plan: Plan) -> Plan:
        submission = submission_of(plan)
        files = (
            File(SCRIPT, submission.script(plan.spec.tasks[0].command), executable=True),
            File(f"{config.FOLDER}/slurm.conf", config.slurm_conf(plan, submission)),
            File(f"{config.FOLDER}/job.sh", config.job_settings(plan, submission)),
            *(File(f"{config.FOLDER}/{name}", script(__name__, name)) for name in ("node.sh", "batch.sh")),
        )
        instances = [as_node(plan, each) for each in plan.instances]
        return replace(
            plan, instances=instances, files=files, tools=("slurm",), short_names=True, needs_key=True
        )

    def hints(self, plan: Plan) -> list[Hint]:
        return [Hint(_("The sbatch line that submits your script"), f"{submission_of(plan).line} {SCRIPT}")]

    def check(self, plan: Plan) -> Iterable[Finding]:
        yield from check_script(plan.spec.tasks[0].command, submission_of(plan), "tasks.0.command")
        yield from check_ports(plan, len(plan.instances) if plan.launch.shares_network else 2)
        for role in self.roles:
            yield from check_preparation(plan, role.name)


def submission_of(plan: Plan) -> Submission:
    spec, workers = plan.spec, plan.instances[1:]
    header = directives.parse(spec.tasks[0].command)
    return fit(header, len(workers), workers[0].size, spec.name, spec.time_limit_seconds)


def as_node(plan: Plan, instance: InstancePlan) -> InstancePlan:
    """Slurm runs the script on the first worker. That one also submits it and reports how it ended, so that
    the result, the log and the output file are all in one instance."""
    runs_script = instance.role == "worker" and instance.index == 0
    part = "batch" if runs_script else instance.role
    command = shlex.join(["exec", *NODE, part, *filter(None, [own_command(plan, instance.role)])])
    return replace(instance, command=command, as_root=True, leader=runs_script, auxiliary=not runs_script)
