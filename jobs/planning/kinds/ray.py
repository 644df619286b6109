"""Ray: a head and workers make one cluster, and the command runs on the head once all have joined."""

import json
import math
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from core.languages import gettext
from jobs.planning import shell
from jobs.planning.findings import Finding, error, warning
from jobs.planning.kinds.base import Kind, ReplicaRole, check_ports, check_preparation
from jobs.planning.plan import Address, InstancePlan, Plan, ResolvedSpec, Variables
from jobs.planning.render.variables import configured
from jobs.planning.spec import Task
from jobs.runtime import script
from pools.sizes import GIB, Size

NODE = "ray_node.py"
TOKEN = "RAY_AUTH_TOKEN"
DASHBOARD_PORT = 8265
LEAST_HEAD_MEMORY = 2 * GIB


class Ray(Kind):
    name = "ray"
    label = "Ray"
    summary = _("A Head and Workers form a Ray cluster, and your command runs on the Head.")
    roles = (
        ReplicaRole("head", "Head", leader=True),
        ReplicaRole("worker", "Worker", auxiliary=True, replaceable=True),
    )
    variables = {
        "RAY_ADDRESS": _("The Head’s address and port, so that a bare ray.init() joins the cluster"),
        "RAY_AUTH_TOKEN": _("This job’s own token, which Ray asks of every client"),
        "NNODES": _("The number of instances"),
    }
    notes = _(
        "The image must have <code>ray[default]</code>. A role’s own command prepares its instances before "
        "Ray starts. Put further options for <code>ray start</code> in the variable RAY_START_OPTIONS."
    )
    options = ("replacements",)
    default_port = 6379
    page = "dashboard"
    runs_locally = False  # Ray listens on all of a machine's addresses.
    runs_across_pools = True

    def counts(self, resolved: ResolvedSpec, task: Task) -> dict[str, int]:
        heads = 1 if task is resolved.spec.tasks[0] else 0
        return {"head": heads, "worker": task.instances - heads}

    def port_count(self, plan: Plan) -> int:
        return 4  # The head's own, the dashboard's, Ray Client's, and the one that says it is ready.

    def page_port(self, resolved: ResolvedSpec) -> int:
        return self.port(resolved, "") + 1 if resolved.shares_network else DASHBOARD_PORT

    def environment(self, plan: Plan, instance: InstancePlan) -> Variables:
        return {
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "NNODES": str(len(plan.instances)),
            "TRAINSHED_ADDRESS": Address.OWN,
            "TRAINSHED_READY_PORT": str(plan.port + 3),
            "TRAINSHED_MEMORY": str(limits_of(plan, instance).memory),
            "TRAINSHED_JOIN_SECONDS": str(plan.spec.start_deadline_seconds),
        }

    def complete(self, plan: Plan) -> Plan:
        return replace(
            plan,
            instances=[replace(each, command=self.command(plan, each)) for each in plan.instances],
            control_files={NODE: script(NODE)},
            needs_key=True,
            key_variable=TOKEN,
            leader_endpoint="RAY_ADDRESS",
        )

    def command(self, plan: Plan, instance: InstancePlan) -> str:
        task = plan.spec.task_in(instance.pool)
        words = [instance.role, *resource_options(plan, instance), *self.port_options(plan, instance)]
        words += [task.command] if instance.leader else []
        start = f'exec python3 "${{TRAINSHED_CONTROL:-/etc/trainshed}}/{NODE}" {shlex.join(words)}'
        preparation = task.own_command(instance.role)
        return f"eval {shlex.quote(preparation)} || exit\n{start}" if preparation else start

    def port_options(self, plan: Plan, instance: InstancePlan) -> Iterator[str]:
        yield from ("--min-worker-port=0", "--max-worker-port=0")  # Any that are free.
        if plan.resolved.shares_network:
            yield "--dashboard-agent-listen-port=0"
        if instance.leader:
            yield from (f"--port={plan.port}", f"--dashboard-port={self.page_port(plan.resolved)}")
        if instance.leader and plan.resolved.shares_network:
            yield f"--ray-client-server-port={plan.port + 2}"

    def check(self, plan: Plan) -> Iterable[Finding]:
        yield from check_ports(plan, self.port_count(plan))
        if self.page_port(plan.resolved) in (plan.port, plan.port + 3):
            yield error("port", gettext("Ray’s dashboard has this port. Choose another."))
        if self.page in plan.spec.ports:
            yield error("ports", gettext("This kind has a port named %(name)s already."), name=self.page)
        for role in self.roles:
            yield from check_preparation(plan, role.name)
        for task in plan.spec.tasks:
            yield from check_variables(plan, task)
            for field, command in plan.spec.commands_of(task).items():
                yield from check_command(command, field)
        if plan.spec.silence:
            message = gettext(
                "This has no effect: Ray keeps writing its own logs, so the job is never silent."
            )
            yield warning("silence.seconds", message)
        if 0 < limits_of(plan, plan.leader).memory < LEAST_HEAD_MEMORY:
            message = gettext("Ray’s own processes take about 1 GiB on the Head. Give it 2 GiB or more.")
            yield warning("tasks.0.resources.memory", message)


def limits_of(plan: Plan, instance: InstancePlan) -> Size:
    return plan.resolved.pools[instance.pool].limits.of(instance.size)


def resource_options(plan: Plan, instance: InstancePlan) -> Iterator[str]:
    """Tell Ray what the instance has, since it would count its node's processors and devices."""
    cards, cpu = instance.size.accelerators, limits_of(plan, instance).cpu
    if cpu:
        yield f"--num-cpus={math.ceil(cpu / 1000)}"
    if plan.resolved.pools[instance.pool].profile.vendor == "ascend":
        yield f"--resources={json.dumps({'NPU': cards})}"
    else:
        yield f"--num-gpus={cards}"


def check_variables(plan: Plan, task: Task) -> Iterator[Finding]:
    given = configured(plan.resolved, task.pool)
    for name in sorted(given.keys() & {TOKEN, "RAY_AUTH_MODE", "RAY_ADDRESS"}):
        if name in plan.spec.env | plan.spec.secret_env | task.env:
            yield error("env", gettext("Trainshed sets %(name)s for each Ray job. Remove it."), name=name)
    try:
        shlex.split(str(given.get("RAY_START_OPTIONS") or ""))
    except ValueError:
        yield error("env", gettext("RAY_START_OPTIONS has a quote that is not closed."))


def check_command(text: str, field: str) -> Iterator[Finding]:
    for command in shell.commands(text):
        words = [word.value for word in command.call] if command.program == "ray" else []
        if words[1:2] in (["start"], ["symmetric-run"]):
            message = gettext(
                "Trainshed starts Ray on every instance. Remove “ray %(verb)s”, and put its options in the "
                "variable RAY_START_OPTIONS."
            )
            yield Finding(field, message % {"verb": words[1]}, blocks=command.unconditional)
        elif words[1:3] == ["job", "submit"] and "--no-wait" in words:
            message = gettext("The job ends when this command does, and Ray with it. Remove --no-wait.")
            yield warning(field, message)
