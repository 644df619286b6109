"""Open MPI: the launcher runs mpirun, which starts ranks in the workers through the Kubernetes API."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from jobs.findings import Finding, warning
from jobs.kinds.base import Hint, Kind, Role, check_preparation, command_field, own_command, script
from jobs.kinds.mpi import mpirun
from jobs.plan import Address, File, InstancePlan, Launch, Plan, Variables
from jobs.spec import Task

HOSTFILE = "/etc/mpi/hostfile"
AGENT = "/etc/mpi/kubexec.sh"
LAUNCHER = "/etc/mpi/launcher.sh"
WORKER = "/etc/mpi/worker.sh"
MAX_CALLS_CHECKED = 20


class Mpi(Kind):
    name = "mpi"
    label = "MPI"
    summary = _("The Launcher runs your mpirun line and computes beside the Workers. Open MPI only.")
    roles = (
        Role("launcher", "Launcher", leader=True, numbered=False),
        Role("worker", "Worker", auxiliary=True),
    )
    variables = {
        "OMPI_MCA_*": _("For Open MPI 4: the hostfile /etc/mpi/hostfile, and an agent in place of ssh"),
        "PRTE_MCA_*": _("The same, for Open MPI 5"),
        "MASTER_ADDR": _("The Launcher's address, for programs that also use torch.distributed"),
        "MASTER_PORT": _("Its port: 29500, or a free one where the network is shared"),
    }
    runs_locally = False

    def counts(self, launch: Launch, task: Task) -> dict[str, int]:
        return {"launcher": 1, "worker": task.instances - 1}

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        # Workers need the agent too: their daemon looks for it, and dies without a word if it is missing.
        variables: Variables = {
            "MASTER_ADDR": Address.LEADER,
            "MASTER_PORT": str(plan.port),
            "OMPI_MCA_plm_rsh_agent": AGENT,
            "PRTE_MCA_plm_ssh_agent": AGENT,
        }
        if not instance.leader:
            return variables
        variables["SHELL"] = "/bin/sh"  # mpirun warns if the run user has no account that names one.
        count = len(plan.instances)
        for old, new, value in (
            ("orte_default_hostfile", "prte_default_hostfile", HOSTFILE),
            # Only the launcher may enter the workers.
            ("plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn", "1"),
            ("plm_rsh_num_concurrent", "plm_ssh_num_concurrent", str(max(300, count))),
            # On a host network, a worker on the launcher's node would be taken for the launcher.
            ("if_base_do_not_resolve", "prte_do_not_resolve", "1"),
            ("routed_radix", "rml_base_radix", str(max(600, count))),
        ):
            variables |= {f"OMPI_MCA_{old}": value, f"PRTE_MCA_{new}": value}
        return variables

    def complete(self, plan: Plan) -> Plan:
        launcher, *workers = plan.instances
        preparation = own_command(plan, "worker")
        waiting = shlex.join(["exec", "/bin/sh", WORKER, *filter(None, [preparation])])
        hostfile = "".join(f"{each.name} slots={slots(plan, each)}\n" for each in plan.instances)
        return replace(
            plan,
            instances=[
                replace(launcher, enters=tuple(each.name for each in workers)),
                *(replace(each, command=waiting) for each in workers),
            ],
            files=(
                File(HOSTFILE, hostfile),
                File(AGENT, script(__name__, "kubexec.sh"), executable=True),
                File(WORKER, script(__name__, "worker.sh")),
            ),
            tools=("mpi",) if workers else (),
            short_names=bool(workers),
        )

    def without_console(self, plan: Plan) -> Plan:
        launcher, *workers = plan.instances
        command = shlex.join(["exec", "/bin/sh", LAUNCHER, launcher.command])
        files = (*plan.files, File(LAUNCHER, script(__name__, "launcher.sh")))
        return replace(plan, instances=[replace(launcher, command=command), *workers], files=files)

    def hints(self, plan: Plan) -> list[Hint]:
        cards = sum(each.size.accelerators for each in plan.instances)
        variables = mpirun.nccl_variables(plan.launch.pools[plan.leader.pool].profile, cards)
        line = mpirun.recommended(plan.leader.command, len(plan.instances), total_slots(plan), variables)
        return [Hint(_("The recommended mpirun line for this pool and size"), line, is_command=True)]

    def check(self, plan: Plan) -> Iterable[Finding]:
        field = command_field(plan, "launcher")
        calls = list(islice(mpirun.calls(plan.leader.command), MAX_CALLS_CHECKED))
        for call in calls:
            yield from check_processes(plan, call, field)
            yield from check_flags(plan, call, field)
        if not calls and len(plan.instances) > 1 and mpirun.PLAIN_PROGRAM.match(plan.leader.command):
            message = gettext("Without mpirun, only the Launcher runs this. Use the recommended line.")
            yield warning(field, message)
        yield from check_preparation(plan, "worker")


def slots(plan: Plan, instance: InstancePlan) -> int:
    return plan.spec.slots or instance.size.accelerators or 1


def total_slots(plan: Plan) -> int:
    return sum(slots(plan, each) for each in plan.instances)


def check_processes(plan: Plan, call: mpirun.Call, field: str) -> Iterator[Finding]:
    given, total = call.processes, total_slots(plan)
    if given and given > total:
        message = gettext("-np is %(given)d, but the job has only %(total)d slots. Write -np %(total)d.")
        yield warning(field, message, given=given, total=total)
    elif given and given < total:
        message = gettext(
            "-np is %(given)d, so %(idle)d of the job's %(total)d slots stay idle. Write -np %(total)d."
        )
        yield warning(field, message, given=given, total=total, idle=total - given)


def check_flags(plan: Plan, call: mpirun.Call, field: str) -> Iterator[Finding]:
    required = mpirun.required_flags(len(plan.instances))
    if plan.spec.tasks[0].run_as_user != 0:
        del required["allow-run-as-root"]
    if missing := [flag for name, flag in required.items() if name not in call.options]:
        message = gettext("mpirun lacks %(flags)s. Add that, or use the recommended line.")
        yield warning(field, message, flags=" ".join(missing))
