"""Open MPI: the launcher runs mpirun, which starts ranks in the workers through the Kubernetes API.

Across pools, an agent in each worker takes the API's place.
"""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from django.utils.translation import gettext_lazy as _

from core.languages import gettext
from jobs.planning.findings import Finding, warning
from jobs.planning.kinds.base import Kind, ReplicaRole, Suggestion, check_preparation, leaders_in
from jobs.planning.kinds.mpi import agent, mpirun
from jobs.planning.plan import Address, InstancePlan, MountedFile, Plan, ResolvedSpec, Variables
from jobs.planning.spec import Task
from jobs.runtime import script

HOSTFILE = "/etc/mpi/hostfile"
DISCOVER_HOSTS = "/etc/mpi/discover_hosts.sh"
AGENT = "/etc/mpi/kubexec.sh"
LAUNCHER = "/etc/mpi/launcher.sh"
WORKER = "/etc/mpi/worker.sh"
STOP = "/etc/mpi/stop.sh"
LIST_HOSTS = f"#!/bin/sh\nexec sed 's/ slots=/:/' {HOSTFILE}\n"
MAX_CALLS_CHECKED = 20


class Mpi(Kind):
    name = "mpi"
    label = "MPI"
    summary = _("The Launcher runs your mpirun line and computes beside the Workers. Open MPI only.")
    roles = (
        ReplicaRole("launcher", "Launcher", leader=True, numbered=False),
        ReplicaRole("worker", "Worker", auxiliary=True),
    )
    variables = {
        "OMPI_MCA_*": _("For Open MPI 4: the hostfile /etc/mpi/hostfile, and an agent in place of ssh"),
        "PRTE_MCA_*": _("The same, for Open MPI 5"),
        "MASTER_ADDR": _("Rank 0's address, for programs that also use torch.distributed"),
        "MASTER_PORT": _("Its port: 29500, or a free one where the network is shared"),
        agent.SUBNET: _("Across pools: the narrowest network that holds every instance's address"),
    }
    notes = _(
        "Only Open MPI (4 or 5) is supported. The image needs neither sshd nor kubectl. The command runs in "
        "the Launcher once every Worker is up, and must call <code>mpirun</code>. A Worker's own command, if"
        " you give it one, prepares it first."
    )
    later_task_note = _(
        "This task has only Workers, which do not run this command: the first task's mpirun starts every "
        "rank. They need the same Open MPI and the same code."
    )
    sample_command = "mpirun python3 train.py"
    options = ("slots", "launcher_slots")
    runs_locally = False
    runs_across_pools = True
    relays_output = True

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        launchers = leaders_in(resolved, task)
        return {"launcher": launchers, "worker": task.instances - launchers}

    def port_count(self, plan: Plan) -> int:
        return agent.port_count(plan) if plan.resolved.cross_pool else 1

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        # Workers need the agent too: their daemon looks for it, and dies without a word if it is missing.
        variables: Variables = {
            "MASTER_PORT": str(plan.port),
            "OMPI_MCA_plm_rsh_agent": AGENT,
            "PRTE_MCA_plm_ssh_agent": AGENT,
        }
        # That of rank 0. Across pools, a worker's comes with the address script.
        if launcher_slots(plan):
            variables = {"MASTER_ADDR": Address.LEADER} | variables
        elif not plan.resolved.cross_pool:
            variables = {"MASTER_ADDR": plan.instances[1].name} | variables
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
        waiting = {
            task.pool: shlex.join(["exec", "/bin/sh", WORKER, *filter(None, [task.own_command("worker")])])
            for task in plan.spec.tasks
        }
        enters = () if plan.resolved.cross_pool else tuple(each.name for each in workers)
        hosts, command = slots_by_host(plan).items(), mpirun.for_any_version(launcher.command)
        plan = replace(
            plan,
            instances=[
                replace(launcher, command=command, enters=enters),
                *(replace(each, command=waiting[each.pool]) for each in workers),
            ],
            files=(
                MountedFile(HOSTFILE, "".join(f"{name} slots={count}\n" for name, count in hosts)),
                MountedFile(DISCOVER_HOSTS, LIST_HOSTS, executable=True),
                MountedFile(AGENT, script("mpi/kubexec.sh"), executable=True),
                MountedFile(WORKER, script("mpi/worker.sh")),
                MountedFile(STOP, script("mpi/stop.sh")),
            ),
            tools=("mpi",) if workers else (),
            short_names=bool(workers),
        )
        return agent.add_to(plan) if plan.resolved.cross_pool else plan

    def address_script(self, plan: Plan, addresses: list[str]) -> str:
        rank_0 = addresses[0 if launcher_slots(plan) else 1]
        return agent.address_script(plan, addresses, rank_0)

    def without_console(self, plan: Plan) -> Plan:
        launcher, *workers = plan.instances
        command = shlex.join(["exec", "/bin/sh", LAUNCHER, launcher.command])
        files = (*plan.files, MountedFile(LAUNCHER, script("mpi/launcher.sh")))
        return replace(plan, instances=[replace(launcher, command=command), *workers], files=files)

    def suggestions(self, plan: Plan) -> list[Suggestion]:
        cards = sum(each.size.accelerators for each in plan.instances)
        first, *others = (mpirun.nccl_variables(each.profile, cards) for each in plan.resolved.pools.values())
        # -x gives a value to every rank, so one pool's would replace another's.
        variables = {
            name: value for name, value in first.items() if all(o.get(name) == value for o in others)
        }
        more = [agent.CHOOSE_INTERFACE] if agent.must_choose_interface(plan) else []
        count = len(plan.instances)
        line = mpirun.recommended(plan.leader.command, count, total_slots(plan), variables, more)
        return [Suggestion(_("The recommended mpirun line for this pool and size"), line, is_command=True)]

    def check(self, plan: Plan) -> Iterable[Finding]:
        if plan.spec.launcher_slots == 0 and len(plan.instances) == 1:
            yield warning("launcher_slots", gettext("With no Workers, the Launcher computes all the same."))
        field = plan.spec.command_field(plan.spec.tasks[0], "launcher")
        calls = list(islice(mpirun.calls(plan.leader.command), MAX_CALLS_CHECKED))
        for call in calls:
            yield from check_processes(plan, call, field)
            yield from check_flags(plan, call, field)
        if not calls and len(plan.instances) > 1 and mpirun.PLAIN_PROGRAM.match(plan.leader.command):
            message = gettext("Without mpirun, only the Launcher runs this. Use the recommended line.")
            yield warning(field, message)
        yield from check_preparation(plan, "worker")
        if plan.resolved.cross_pool:
            yield from agent.check(plan)


def slots(plan: Plan, instance: InstancePlan) -> int:
    return plan.spec.slots or instance.processes


def launcher_slots(plan: Plan) -> int:
    launcher, chosen = plan.instances[0], plan.spec.launcher_slots
    if len(plan.instances) == 1:
        return chosen or slots(plan, launcher)
    if chosen is not None:
        return chosen
    worker = plan.instances[1]
    # Rank 0 would have no device, so such a launcher gets no slots if -np can do without them.
    if worker.size.accelerators and not launcher.size.accelerators:
        of_workers = sum(slots(plan, group[-1]) * workers_among(group) for group in plan.by_pool.values())
        task = plan.spec.tasks[0]
        call = next(mpirun.calls(task.own_command("launcher") or task.command), None)
        if call is None or (call.processes or 0) <= of_workers:
            return 0
    return slots(plan, launcher)


def workers_among(instances: list[InstancePlan]) -> int:
    return len(instances) - instances[0].leader


def slots_by_host(plan: Plan) -> dict[str, int]:
    launcher, *workers = plan.instances
    hosts = {launcher.name: launcher_slots(plan)} | {each.name: slots(plan, each) for each in workers}
    return {name: count for name, count in hosts.items() if count}


def total_slots(plan: Plan) -> int:
    return sum(slots_by_host(plan).values())


def check_processes(plan: Plan, call: mpirun.MpirunCall, field: str) -> Iterator[Finding]:
    given, total = call.processes, total_slots(plan)
    if given and given > total:
        message = gettext("-np is %(given)d, but the job has only %(total)d slots. Write -np %(total)d.")
        yield warning(field, message, given=given, total=total)
    elif given and given < total:
        message = gettext(
            "-np is %(given)d, so %(idle)d of the job's %(total)d slots stay idle. Write -np %(total)d."
        )
        yield warning(field, message, given=given, total=total, idle=total - given)


def check_flags(plan: Plan, call: mpirun.MpirunCall, field: str) -> Iterator[Finding]:
    required = mpirun.required_flags(len(plan.instances))
    if plan.spec.tasks[0].run_as_user != 0:
        del required["allow-run-as-root"]
    if missing := [flag for name, flag in required.items() if name not in call.options]:
        message = gettext("mpirun lacks %(flags)s. Add that, or use the recommended line.")
        yield warning(field, message, flags=" ".join(missing))
