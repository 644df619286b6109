"""What every kind shares: roles, their instances and the port."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from django.utils.translation import gettext

from jobs.findings import Finding, error, warning
from jobs.plan import InstancePlan, Launch, Plan, Variables, preferred_port
from jobs.spec import Task
from pools.sizes import Size

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

ASCEND_PORT = 2222
SMALL = Size(cpu=2000, memory=4 * 1024**3)
LAST_PORT = 65535
NEVER_ENDS = re.compile(r"\bsleep\s+(?:inf|\d+d)|\bsshd\s+-D|\btail\s+-f\s+/dev/null")


@dataclass(frozen=True)
class Role:
    name: str
    label: "StrOrPromise"
    leader: bool = False
    auxiliary: bool = False
    has_cards: bool = True  # Unless the user gives the role a size of its own.
    numbered: bool = True
    runs_program: bool = True

    def size_beside(self, task: Size) -> Size:
        """For a role without cards. With all of the task's CPU and memory, it would strand a node's cards."""

        def part(whole: int, small: int) -> int:
            one_cards_share = whole / (task.accelerators or 1) if self.runs_program else 0
            return min(whole, small * max(1, math.ceil(one_cards_share / small)))

        return Size(part(task.cpu, SMALL.cpu), part(task.memory, SMALL.memory), 0, task.storage)


@dataclass(frozen=True)
class Hint:
    """Something that a kind works out for the user, such as the `mpirun` line for this size."""

    title: "StrOrPromise"
    text: str
    is_command: bool = False  # It can be taken as the start command.


class Kind:
    name: str
    label: "StrOrPromise"
    summary: "StrOrPromise"
    roles: tuple[Role, ...]
    variables: dict[str, "StrOrPromise"] = {}  # What the wizard lists beside the command.
    operators: tuple[str, ...] = ()  # Those that can run this kind.
    default_port = 29500
    runs_locally = True
    runs_across_pools = False
    as_run_user: tuple[str, ...] = ()  # Where instances start as root: runs a program as the run user.

    def counts(self, launch: Launch, task: Task) -> dict[str, int]:
        """How many instances each role has in a task, in rank order, before the user's own counts."""
        raise NotImplementedError

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        return {}

    def complete(self, plan: Plan) -> Plan:
        """Add what the kind needs beyond variables: files, tools, commands."""
        return plan

    def without_console(self, plan: Plan) -> Plan:
        """Adapt a plan for exported manifests, where nothing ends the instances that only serve."""
        return plan

    def check(self, plan: Plan) -> Iterable[Finding]:
        return ()

    def hints(self, plan: Plan) -> list[Hint]:
        return []

    def plan(self, launch: Launch) -> Plan:
        operator = self.operator(launch)
        plan = Plan(launch, list(self.instances(launch)), self.port(launch, operator), operator)
        instances = [replace(each, env=self.environment(plan, each)) for each in plan.instances]
        return self.complete(replace(plan, instances=instances))

    def operator(self, launch: Launch) -> str:
        operator = launch.pools[launch.spec.tasks[0].pool].operator
        return operator if operator in self.operators and not launch.cross_pool else ""

    def port(self, launch: Launch, operator: str) -> int:
        given = launch.placement(launch.spec.tasks[0].pool).port or launch.spec.port
        if given:
            return given
        if launch.shares_network:
            return preferred_port(launch.job_id)
        return ASCEND_PORT if operator == "ascendjob" else self.default_port

    def port_count(self, plan: Plan) -> int:
        """How many ports, from `plan.port` up, the job needs where the network is shared."""
        return 1

    def chosen_counts(self, launch: Launch, task: Task) -> dict[str, int]:
        own = {name: role.instances for name, role in task.roles.items() if role.instances is not None}
        return {name: own.get(name, count) for name, count in self.counts(launch, task).items()}

    def instances(self, launch: Launch) -> Iterable[InstancePlan]:
        roles = {role.name: role for role in self.roles}
        made: Counter[str] = Counter()
        for task in launch.spec.tasks:
            for name, count in self.chosen_counts(launch, task).items():
                role, own = roles[name], task.roles.get(name)
                size = launch.size(task, name)
                if not role.has_cards and not (own and (own.resources or own.flavor)):
                    size = role.size_beside(size)
                stem = f"{launch.name}-{name}"
                for _ in range(count):
                    yield InstancePlan(
                        name=f"{stem}-{made[name]}" if role.numbered else stem,
                        pool=task.pool,
                        role=name,
                        index=made[name],
                        rank=made.total(),
                        size=size,
                        command=(own and own.command) or task.command,
                        leader=role.leader,
                        auxiliary=role.auxiliary,
                        coordinates=not role.has_cards,
                    )
                    made[name] += 1


@cache
def script(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def own_command(plan: Plan, role: str) -> str:
    settings = plan.spec.tasks[0].roles.get(role)
    return settings.command if settings else ""


def command_field(plan: Plan, role: str) -> str:
    return f"tasks.0.roles.{role}.command" if own_command(plan, role) else "tasks.0.command"


def check_preparation(plan: Plan, role: str) -> Iterator[Finding]:
    """For a role that only serves: its own command prepares the instance, and the job waits for that."""
    if NEVER_ENDS.search(own_command(plan, role)):
        message = gettext(
            "The job starts only after this command has ended, and this one never ends. Remove it."
        )
        yield warning(command_field(plan, role), message)


def check_ports(plan: Plan, count: int) -> Iterator[Finding]:
    if plan.port + count - 1 > LAST_PORT:
        message = gettext("This job needs %(count)d ports in a row. Enter %(limit)d or less.")
        yield error("port", message, count=count, limit=LAST_PORT - count + 1)
