"""MPI across pools: each worker runs an agent, which starts what the holder of the job's key sends it."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from ipaddress import ip_address, ip_network

from core.languages import gettext
from jobs.planning.findings import Finding, warning
from jobs.planning.kinds import across
from jobs.planning.kinds.base import check_ports
from jobs.planning.kinds.mpi import mpirun
from jobs.planning.plan import InstancePlan, MountedFile, Plan
from jobs.planning.render.tools import PYTHON
from jobs.planning.render.variables import configured
from jobs.runtime import script

SUBNET = "TRAINSHED_SUBNET"
CHOOSE_INTERFACE = f"-mca btl_tcp_if_include ${SUBNET}"


def add_to(plan: Plan) -> Plan:
    files = (MountedFile(f"/etc/mpi/{name}", script(f"mpi/{name}")) for name in ("agent.py", "agent.sh"))
    return replace(plan, files=(*plan.files, *files), tools=(PYTHON,), needs_addresses=True, needs_key=True)


def port_of(plan: Plan, worker: InstancePlan) -> int:
    """Return where a worker's agent listens. `plan.port` itself is the program's."""
    return plan.port + (worker.rank if plan.resolved.shares_network else 1)


def port_count(plan: Plan) -> int:
    return port_of(plan, plan.instances[-1]) - plan.port + 1


def address_script(plan: Plan, addresses: list[str], rank_0: str) -> str:
    cases = (
        f"{each.name}) echo {shlex.quote(addresses[each.rank])} {port_of(plan, each)} ;;"
        for each in plan.instances[1:]
    )
    defaults = {"MASTER_ADDR": rank_0, SUBNET: subnet_of(addresses)}
    exports = (
        f'[ -n "${{{name}:-}}" ] || export {name}={shlex.quote(text)}' for name, text in defaults.items()
    )
    return "\n".join([*exports, "agent_of() { case $1 in", *cases, "esac; }", ""])


def subnet_of(addresses: list[str]) -> str:
    """Return the narrowest network that holds them all."""
    first, *others = map(ip_address, addresses)
    differing = max((int(first) ^ int(each) for each in others if each.version == first.version), default=0)
    host_bits = max(differing.bit_length(), 1)  # Open MPI 4 takes a /32 for any address.
    return str(ip_network((first, first.max_prefixlen - host_bits), strict=False))


def must_choose_interface(plan: Plan) -> bool:
    """Whether Open MPI would try all of a node's interfaces, even bridges that lead to no other cluster."""
    if not (plan.resolved.cross_pool and plan.resolved.shares_network):
        return False
    settings = [plan.leader.command, *configured(plan.resolved, plan.leader.pool)]
    return not any("btl_tcp_if_" in each for each in settings)


def check(plan: Plan) -> Iterator[Finding]:
    spec = plan.spec
    first, *others = spec.tasks
    yield from check_ports(plan, port_count(plan))
    yield from across.check_vendors(plan)
    if must_choose_interface(plan):
        message = gettext(
            "On the nodes' network, Open MPI may choose an interface that the other pools cannot reach, and "
            "hang. Add %(flag)s to mpirun."
        )
        yield warning(spec.command_field(first, "launcher"), message, flag=CHOOSE_INTERFACE)
    for task in others:
        if task.command != first.command and not any(mpirun.calls(task.command)):
            message = gettext(
                "This command is not run: the first task's mpirun starts every rank. To prepare these "
                "Workers, give their role a command."
            )
            yield warning(spec.field_of(task, "command"), message)
        if (
            task.image.rpartition("/")[2] != first.image.rpartition("/")[2]
        ):  # Each pool may have its registry.
            message = gettext(
                "This is not the first task's image. Both need the same Open MPI, at the same path."
            )
            yield warning(spec.field_of(task, "image"), message)
        if first.code and not task.code:
            message = gettext(
                "mpirun does not copy the first task's code here. Give this task the same code."
            )
            yield warning(spec.field_of(task, "code.source"), message)
