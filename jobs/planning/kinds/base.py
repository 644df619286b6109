"""What every kind shares: roles, their instances and the port."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from core.languages import gettext
from jobs.planning.findings import Finding, error, warning
from jobs.planning.plan import InstancePlan, Plan, ResolvedSpec, Variables, preferred_port
from jobs.planning.spec import Task
from pools.sizes import Size

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

ASCEND_PORT = 2222
SMALL = Size(cpu=2000, memory=4 * 1024**3)
LAST_PORT = 65535
NEVER_ENDS = re.compile(r"\bsleep\s+(?:inf|\d+d)|\bsshd\s+-D|\btail\s+-f\s+/dev/null")


@dataclass(frozen=True)
class ReplicaRole:
    name: str
    label: "StrOrPromise"
    leader: bool = False
    auxiliary: bool = False
    has_cards: bool = True  # Unless the user gives the role a size of its own.
    numbered: bool = True
    runs_program: bool = True
    replaceable: bool = False  # Its failure policy: a lost instance is replaced, and the others run on.

    def size_beside(self, task: Size) -> Size:
        """Return the size of a role without accelerators.

        With all of the task's CPU and memory, it would leave a node's accelerators unusable.
        """

        def part(whole: int, small: int) -> int:
            one_cards_share = whole / (task.accelerators or 1) if self.runs_program else 0
            return min(whole, small * max(1, math.ceil(one_cards_share / small)))

        return Size(part(task.cpu, SMALL.cpu), part(task.memory, SMALL.memory), 0, task.storage)


@dataclass(frozen=True)
class Suggestion:
    """Something that a kind works out for the user, such as the `mpirun` line for this size."""

    title: "StrOrPromise"
    text: str
    is_command: bool = False  # It can be taken as the start command.


class Kind:
    name: str
    label: "StrOrPromise"
    summary: "StrOrPromise"
    roles: tuple[ReplicaRole, ...]
    variables: dict[str, "StrOrPromise"] = {}  # What the wizard lists beside the command.
    notes: "StrOrPromise" = ""  # HTML that the wizard shows under the command.
    later_task_note: "StrOrPromise" = ""  # What it shows there in the other tasks of a cross-pool job.
    sample_command = "python3 train.py"
    default_command = ""  # What the wizard fills in.
    options: tuple[str, ...] = ()  # Fields of the spec that only this kind reads.
    operators: tuple[str, ...] = ()  # Those that can run this kind.
    default_port = 29500
    distributed = True
    command_is_script = False  # It is run as a file, by its #! line.
    runs_locally = True
    runs_across_pools = False
    relays_output = False  # One instance's log holds the output of every instance's processes.
    page = ""  # The name of a port that the leader serves to browsers. It asks for the job's key.
    is_app = False  # It runs only to serve its page, and stops when idle.
    has_results = True  # It writes files that should outlive it.
    as_run_user: tuple[str, ...] = ()  # Where instances start as root: runs a program as the run user.

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        """Return how many instances each role has in a task, in rank order, before the user's own counts."""
        raise NotImplementedError

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        return {}

    def complete(self, plan: Plan) -> Plan:
        """Add what the kind needs beyond variables: files, tools, commands."""
        return plan

    def address_script(self, plan: Plan, addresses: list[str]) -> str:
        """Return shell text that every instance reads before its command, if the plan `needs_addresses`.

        `addresses` are the instances' IP addresses, by rank.
        """
        raise NotImplementedError

    def without_console(self, plan: Plan) -> Plan:
        """Adapt a plan for exported manifests, where nothing ends the instances that only serve."""
        return plan

    def check(self, plan: Plan) -> Iterable[Finding]:
        return ()

    def check_new_job(self, plan: Plan) -> Iterable[Finding]:
        """Run the checks that apply only at submission."""
        return ()

    def suggestions(self, plan: Plan) -> list[Suggestion]:
        return []

    def plan(self, resolved: ResolvedSpec) -> Plan:
        operator = self.operator(resolved)
        plan = Plan(resolved, list(self.instances(resolved)), self.port(resolved, operator), operator)
        instances = [replace(each, env=self.environment(plan, each)) for each in plan.instances]
        return self.complete(replace(plan, instances=instances))

    def operator(self, resolved: ResolvedSpec) -> str:
        operator = resolved.pools[resolved.spec.tasks[0].pool].operator
        return operator if operator in self.operators and not resolved.cross_pool else ""

    def port(self, resolved: ResolvedSpec, operator: str) -> int:
        if given := resolved.placement(resolved.spec.tasks[0].pool).port or resolved.spec.port:
            return given
        if resolved.shares_network:
            return preferred_port(resolved.job_id)
        return ASCEND_PORT if operator == "ascendjob" else self.default_port

    def port_count(self, plan: Plan) -> int:
        """Return how many ports, from `plan.port` up, the job needs where the network is shared."""
        return 1

    def page_port(self, resolved: ResolvedSpec) -> int:
        return self.port(resolved, operator="")

    def chosen_counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        own = {name: role.instances for name, role in task.roles.items() if role.instances is not None}
        return {name: own.get(name, count) for name, count in self.counts(resolved, task).items()}

    def instances(self, resolved: ResolvedSpec) -> Iterable[InstancePlan]:
        roles = {role.name: role for role in self.roles}
        made: Counter[str] = Counter()
        for task in resolved.spec.tasks:
            for name, count in self.chosen_counts(resolved, task).items():
                role, own = roles[name], task.roles.get(name)
                size = resolved.size(task, name)
                if not role.has_cards and not (own and (own.resources or own.flavor)):
                    size = role.size_beside(size)
                stem = f"{resolved.name}-{name}"
                for _ in range(count):
                    first_name = f"{stem}-{made[name]}" if role.numbered else stem
                    replaced = len(resolved.replaced.get(made.total(), ()))
                    yield InstancePlan(
                        name=f"{first_name}-r{replaced}" if replaced else first_name,
                        pool=task.pool,
                        role=name,
                        index=made[name],
                        rank=made.total(),
                        size=size,
                        command=task.own_command(name) or task.command,
                        leader=role.leader,
                        auxiliary=role.auxiliary,
                        replaceable=role.replaceable,
                        coordinates=not role.has_cards,
                    )
                    made[name] += 1


def leaders_in(resolved: ResolvedSpec, task: Task) -> int:
    """Return 1 for the first task, which has the job's leader, and 0 for the others."""
    return int(task is resolved.spec.tasks[0])


def check_preparation(plan: Plan, role: str) -> Iterator[Finding]:
    """Warn if a serving role's command never ends. It prepares the instance, and the job waits for it."""
    message = gettext("The job starts only after this command has ended, and this one never ends. Remove it.")
    for task in plan.spec.tasks:
        if NEVER_ENDS.search(task.own_command(role)):
            yield warning(plan.spec.field_of(task, f"roles.{role}.command"), message)


def check_ports(plan: Plan, count: int) -> Iterator[Finding]:
    if plan.port + count - 1 > LAST_PORT:
        message = gettext("This job needs %(count)d ports in a row. Enter %(limit)d or less.")
        yield error("port", message, count=count, limit=LAST_PORT - count + 1)
