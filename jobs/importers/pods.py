"""One pod template, as what a Trainshed task can say. Whatever gives privilege stays with the pool."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from jobs.importers.commands import container_to_command
from jobs.importers.context import Context
from jobs.importers.environment import Environment, container_to_environment
from jobs.importers.resources import container_to_resources
from jobs.importers.tree import Node, refusal, take_all
from jobs.importers.volumes import container_to_mounts
from pools.affinity import REQUIRED

TRAINING_CONTAINERS = ("pytorch", "tensorflow", "ascend", "main", "trainer")
POOL_SETTINGS = (
    "nodeName",
    "nodeSelector",
    "tolerations",
    "imagePullSecrets",
    "schedulerName",
    "runtimeClassName",
    "dnsPolicy",
)
USUAL_PORTS = {2222, 23456, 29500}


@dataclass
class Workload:
    command: str
    resources: dict[str, Any]
    environment: Environment
    mounts: list[dict[str, Any]]
    task: dict[str, Any]  # The further fields of a task, and
    job: dict[str, Any]  # those of the job.


def template_to_workload(template: Node, context: Context, distributed: bool, runs_command: bool) -> Workload:
    pod, notes = template.at("spec"), context.notes
    container = training_container(template, context)
    environment = container_to_environment(container, context, distributed)
    image = container.at("image")
    task = {
        "image": None if notes.unfilled(image) else image.word() or None,
        "pull_policy": container.at("imagePullPolicy").word() or None,
        **identity(pod, container, context),
    }
    job = {
        "stop_grace_seconds": notes.number(pod.at("terminationGracePeriodSeconds")),
        "time_limit_seconds": notes.number(pod.at("activeDeadlineSeconds")),
        "one_per_node": kept_apart(pod, context) or None,
        "port": rendezvous_port(container, context),
    }
    note_privileges(pod, container, context)
    note_metadata(template.at("metadata"), context)
    note_restart_policy(pod, context)
    if not runs_command and take_all(map(container.at, ("command", "args", "workingDir"))):
        notes.add(_("The workers' command was left out: mpirun reaches them without sshd."), container)
    return Workload(
        command=container_to_command(container, environment, notes) if runs_command else "",
        resources=container_to_resources(container, context),
        environment=environment,
        mounts=container_to_mounts(container, pod, context),
        task={name: value for name, value in task.items() if value is not None},
        job={name: value for name, value in job.items() if value is not None},
    )


def training_container(template: Node, context: Context) -> Node:
    containers = template.at("spec", "containers").entries()
    if not containers:
        raise refusal(template.line, _("This pod has no containers. Check the indentation."))
    default = template.at("metadata", "annotations", "kubectl.kubernetes.io/default-container").word()

    def likelihood(container: Node) -> tuple[bool, ...]:
        name, limits = container.at("name").word(), container.at("resources", "limits").fields()
        return name == default, name in TRAINING_CONTAINERS, any("/" in resource for resource in limits)

    chosen = max(containers, key=likelihood)
    for other in (*template.at("spec", "initContainers").entries(), *containers):
        if other is not chosen and other.take():
            message = _("The container “%(name)s” was left out: an instance has one container.")
            context.notes.add(message, other, name=other.at("name").word())
    return chosen


def identity(pod: Node, container: Node, context: Context) -> dict[str, Any]:
    def number(key: str) -> int | None:
        own, shared = (context.notes.number(each.at("securityContext", key)) for each in (container, pod))
        return shared if own is None else own

    user = number("runAsUser")
    if user is None:
        context.notes.add(
            _("The job runs as user 1000, not as the image's own user. For root, set the user ID to 0.")
        )
    elif user == 0 and not context.pool.allows_root:
        context.notes.add(_("The pool does not allow root, so the job runs as user 1000."), container)
        user = None
    groups = map(context.notes.number, pod.at("securityContext", "supplementalGroups").entries())
    known = [group for group in groups if group is not None]
    return {"run_as_user": user, "run_as_group": number("runAsGroup"), "groups": known or None}


def kept_apart(pod: Node, context: Context) -> bool:
    rules = pod.at("affinity", "podAntiAffinity", REQUIRED).entries()
    by_node = [rule for rule in rules if rule.at("topologyKey").plain() == "kubernetes.io/hostname"]
    for rule in by_node:
        rule.take()
        context.notes.add(_("The anti-affinity rule became “one instance per node”."), rule)
    return bool(by_node)


def rendezvous_port(container: Node, context: Context) -> int | None:
    for port in container.at("ports").entries():
        if port.at("name").plain() in ("pytorchjob-port", "tfjob-port", "ascendjob-port") and port.take():
            number = context.notes.number(port.at("containerPort"))
            return None if number in USUAL_PORTS else number
    return None


def note_privileges(pod: Node, container: Node, context: Context) -> None:
    profile, security = context.pool.profile, container.at("securityContext")
    asked = [
        (node.name, node, granted)
        for node, granted in (
            (pod.at("hostNetwork"), profile.host_network),
            (pod.at("hostIPC"), profile.host_ipc),
            (pod.at("hostPID"), False),
            (security.at("privileged"), profile.privileged),
        )
        if node.flag()
    ]
    for capability in security.at("capabilities", "add").entries():
        asked.append((capability.word(), capability, capability.word() in profile.capabilities))
    for name, node, granted in asked:
        refused = _("%(name)s was left out: only a pool can give it, and this one does not.")
        context.notes.add(_("%(name)s is provided by the pool.") if granted else refused, node, name=name)
    note_pool_settings(context, *map(pod.at, POOL_SETTINGS))


def note_pool_settings(context: Context, *nodes: Node) -> None:
    for node in nodes:
        if node.take():
            context.notes.add(_("%(name)s was left out: the pool decides it."), node, name=node.name)


def note_metadata(metadata: Node, context: Context) -> None:
    profile = context.pool.profile
    note_pool_settings(context, metadata.at("namespace"))
    for kind, given in (("labels", profile.labels), ("annotations", profile.annotations)):
        for name, node in metadata.at(kind).fields().items():
            if name in given and node.word() == given[name]:
                context.notes.add(_("%(name)s is provided by the pool."), node, name=name)
            elif not node.read and node.take():
                context.notes.add(_("Left out: %(name)s."), node, name=f"{kind}.{name}")


def note_restart_policy(parent: Node, context: Context) -> None:
    policy = parent.at("restartPolicy")
    if policy.word().lower() not in ("", "never"):
        message = _("restartPolicy was left out: no instance restarts alone. Retries restart the whole job.")
        context.notes.add(message, policy)
