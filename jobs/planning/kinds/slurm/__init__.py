"""Slurm: the instances form a cluster for this one job, and the command is its batch script."""

import shlex
from collections.abc import Iterable
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from jobs.planning.findings import Finding
from jobs.planning.kinds.base import Kind, ReplicaRole, Suggestion, check_ports, check_preparation
from jobs.planning.kinds.slurm import config, directives
from jobs.planning.kinds.slurm.checks import check_script, check_srun
from jobs.planning.kinds.slurm.submission import SCRIPT, Submission, fit
from jobs.planning.plan import InstancePlan, MountedFile, Plan, ResolvedSpec, Variables
from jobs.planning.spec import Task
from jobs.runtime import script

NODE = ("/bin/sh", f"{config.FOLDER}/node.sh")
SCRATCH = "/tmp/slurm-job"  # node.sh makes it.


class Slurm(Kind):
    name = "slurm"
    label = "Slurm"
    summary = _("A Master and Workers form a Slurm cluster that runs your batch script. Any image will do.")
    roles = (
        ReplicaRole("master", "Master", leader=True, auxiliary=True, has_cards=False, runs_program=False),
        ReplicaRole("worker", "Worker"),
    )
    variables = {
        "SLURM_JOB_NODELIST": _("The Workers. “scontrol show hostnames” lists them one by one."),
        "SLURM_NNODES": _("Their number"),
        "SLURM_PROCID": _("Under srun: this task's rank, from 0"),
        "SLURM_GPUS_ON_NODE": _("This Worker's accelerators"),
        "SLURM_TMPDIR": _("A scratch folder on each Worker, gone when the job ends"),
    }
    notes = _(
        "A batch script: its first line must be <code>#!/bin/bash</code> or another <code>#!</code> line. "
        "<code>--job-name</code> and <code>--output</code> are honoured; set resources in this form rather "
        "than in <code>#SBATCH</code> lines. A role's own command, if you give it one, prepares its "
        "instances first."
    )
    sample_command = "#!/bin/bash\nsrun python3 train.py"
    command_is_script = True
    default_port = 6817
    runs_locally = False
    relays_output = True
    as_run_user = (*NODE, "enter")

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        return {"master": 1, "worker": task.instances}

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        return {"SLURM_TMPDIR": SCRATCH}

    def port_count(self, plan: Plan) -> int:
        return len(plan.instances)

    def complete(self, plan: Plan) -> Plan:
        submission = submission_of(plan)
        files = (
            MountedFile(SCRIPT, submission.script(plan.spec.tasks[0].command), executable=True),
            MountedFile(f"{config.FOLDER}/slurm.conf", config.slurm_conf(plan, submission)),
            MountedFile(f"{config.FOLDER}/job.sh", config.job_settings(plan, submission)),
            MountedFile(f"{config.FOLDER}/node.sh", script("slurm/node.sh")),
            MountedFile(f"{config.FOLDER}/batch.sh", script("slurm/batch.sh")),
        )
        instances = [as_node(plan, each) for each in plan.instances]
        return replace(
            plan, instances=instances, files=files, tools=("slurm",), short_names=True, needs_key=True
        )

    def suggestions(self, plan: Plan) -> list[Suggestion]:
        return [
            Suggestion(_("The sbatch line that submits your script"), f"{submission_of(plan).line} {SCRIPT}")
        ]

    def check_new_job(self, plan: Plan) -> Iterable[Finding]:
        return check_srun(plan.spec.tasks[0].command, "tasks.0.command")

    def check(self, plan: Plan) -> Iterable[Finding]:
        is_trial = directives.ARRAY_INDEX in plan.spec.parameters
        yield from check_script(plan.spec.tasks[0].command, submission_of(plan), "tasks.0.command", is_trial)
        yield from check_ports(plan, len(plan.instances) if plan.resolved.shares_network else 2)
        for role in self.roles:
            yield from check_preparation(plan, role.name)


def submission_of(plan: Plan) -> Submission:
    spec, workers = plan.spec, plan.instances[1:]
    header = directives.parse(spec.tasks[0].command)
    return fit(header, len(workers), workers[0].size, spec.name, spec.time_limit_seconds)


def as_node(plan: Plan, instance: InstancePlan) -> InstancePlan:
    """Make an instance a node of the Slurm cluster.

    Slurm runs the script on the first worker. That one also submits it and reports how it ended, so that the
    result, the log and the output file are all in one instance.
    """
    runs_script = instance.role == "worker" and instance.index == 0
    part = "batch" if runs_script else instance.role
    preparation = plan.spec.tasks[0].own_command(instance.role)
    command = shlex.join(["exec", *NODE, part, *filter(None, [preparation])])
    return replace(instance, command=command, as_root=True, leader=runs_script, auxiliary=not runs_script)
