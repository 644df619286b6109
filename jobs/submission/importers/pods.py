"""One pod template, as what a Trainshed task can say. Whatever gives privilege stays with the pool."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from jobs.submission.importers.commands import container_to_command
from jobs.submission.importers.context import Context
from jobs.submission.importers.environment import Environment, container_to_environment
from jobs.submission.importers.tree import YamlNode, refusal, take_all
from jobs.submission.importers.volumes import container_to_mounts
from pools.affinity import REQUIRED

TRAINING_CONTAINERS = ("pytorch", "tensorflow", "ascend", "main", "trainer", "node", "ray-head", "ray-worker")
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
AMOUNTS = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "ephemeral_storage"}
ACCELERATOR = re.compile(r"[^/]+/([gnpt]pu|dcu|mlu|gaudi|neuron|(mig-|ascend\d|gpu\.)[\w.-]+)", re.IGNORECASE)
EXPONENT = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?[eE]\+?[0-9]{1,2}")


@dataclass
class Workload:
    command: str
    resources: dict[str, Any]
    environment: Environment
    mounts: list[dict[str, Any]]
    task: dict[str, Any]  # The further fields of a task, and
    job: dict[str, Any]  # those of the job.


def template_to_workload(template: YamlNode, context: Context, kind: str, runs_command: bool) -> Workload:
    pod, notes = template.at("spec"), context.notes
    container = training_container(template, context)
    environment = container_to_environment(container, context, kind)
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


def training_container(template: YamlNode, context: Context) -> YamlNode:
    containers = template.at("spec", "containers").entries()
    if not containers:
        raise refusal(template.line, _("This pod has no containers. Check the indentation."))
    default = template.at("metadata", "annotations", "kubectl.kubernetes.io/default-container").word()

    def likelihood(container: YamlNode) -> tuple[bool, ...]:
        name, limits = container.at("name").word(), container.at("resources", "limits").fields()
        return name == default, name in TRAINING_CONTAINERS, any("/" in resource for resource in limits)

    chosen = max(containers, key=likelihood)
    for other in (*template.at("spec", "initContainers").entries(), *containers):
        if other is not chosen and other.take():
            message = _("The container “%(name)s” was left out: an instance has one container.")
            context.notes.add(message, other, name=other.at("name").word())
    return chosen


def identity(pod: YamlNode, container: YamlNode, context: Context) -> dict[str, Any]:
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


def kept_apart(pod: YamlNode, context: Context) -> bool:
    rules = pod.at("affinity", "podAntiAffinity", REQUIRED).entries()
    by_node = [rule for rule in rules if rule.at("topologyKey").plain() == "kubernetes.io/hostname"]
    for rule in by_node:
        rule.take()
        context.notes.add(_("The anti-affinity rule became “one instance per node”."), rule)
    return bool(by_node)


def rendezvous_port(container: YamlNode, context: Context) -> int | None:
    for port in container.at("ports").entries():
        if port.at("name").plain() in ("pytorchjob-port", "tfjob-port", "ascendjob-port") and port.take():
            number = context.notes.number(port.at("containerPort"))
            return None if number in USUAL_PORTS else number
    return None


def note_privileges(pod: YamlNode, container: YamlNode, context: Context) -> None:
    profile, security = context.pool.profile, container.at("securityContext")
    flags = [
        (pod.at("hostNetwork"), profile.host_network),
        (pod.at("hostIPC"), profile.host_ipc),
        (pod.at("hostPID"), False),
        (security.at("privileged"), profile.privileged),
    ]
    asked = [(node.name, node, granted) for node, granted in flags if node.flag()]
    for capability in security.at("capabilities", "add").entries():
        asked.append((capability.word(), capability, capability.word() in profile.capabilities))
    for name, node, granted in asked:
        refused = _("%(name)s was left out: only a pool can give it, and this one does not.")
        context.notes.add(_("%(name)s is provided by the pool.") if granted else refused, node, name=name)
    note_pool_settings(context, *map(pod.at, POOL_SETTINGS))


def note_pool_settings(context: Context, *nodes: YamlNode) -> None:
    for node in nodes:
        if node.take():
            context.notes.add(_("%(name)s was left out: the pool decides it."), node, name=node.name)


def note_metadata(metadata: YamlNode, context: Context) -> None:
    profile = context.pool.profile
    note_pool_settings(context, metadata.at("namespace"))
    for kind, given in (("labels", profile.labels), ("annotations", profile.annotations)):
        for name, node in metadata.at(kind).fields().items():
            if name in given and node.word() == given[name]:
                context.notes.add(_("%(name)s is provided by the pool."), node, name=name)
            elif not node.read and node.take():
                context.notes.add(_("Left out: %(name)s."), node, name=f"{kind}.{name}")


def note_restart_policy(parent: YamlNode, context: Context) -> None:
    policy = parent.at("restartPolicy")
    if policy.word().lower() not in ("", "never"):
        message = _("restartPolicy was left out: no instance restarts alone. Retries restart the whole job.")
        context.notes.add(message, policy)


def container_to_resources(container: YamlNode, context: Context) -> dict[str, Any]:
    """Return a container's requests and limits as one size, with its accelerators counted in the pool's."""
    requests, limits = (container.at("resources", key).fields() for key in ("requests", "limits"))
    size: dict[str, Any] = {}
    for name, node in (requests | limits).items():
        is_card = name == context.pool.profile.accelerator or ACCELERATOR.fullmatch(name)
        if name in AMOUNTS and node and not context.notes.unfilled(node):
            amount = node.word()
            size[AMOUNTS[name]] = f"{Decimal(amount):f}" if EXPONENT.fullmatch(amount) else amount
            if name not in limits or requests.get(name, node).word() != amount:
                message = _("%(name)s is %(amount)s, as both the request and the limit.")
                context.notes.add(message, node, name=name, amount=amount)
        elif is_card and "accelerators" not in size:
            if count := context.notes.number(node):
                size["accelerators"] = count
                note_other_cards(name, node, context)
        elif name in context.pool.profile.extra_resources:
            context.notes.add(_("%(name)s is provided by the pool."), node, name=name)
        elif node and name not in AMOUNTS:
            context.notes.add(_("%(name)s was left out: the pool does not offer it."), node, name=name)
        take_all([node, requests.get(name, node)])
    return size


def note_other_cards(asked: str, node: YamlNode, context: Context) -> None:
    pool, offered = context.pool, context.pool.profile.accelerator
    if offered and offered != asked:
        message = _("%(asked)s became the pool's %(offered)s. The image must suit that hardware.")
        context.notes.add(message, node, asked=asked, offered=offered)
    elif not offered and pool.name and not pool.local:
        message = _("Pool %(pool)s has no accelerators. Choose another, or ask for none.")
        context.notes.add(message, node, pool=pool.name)
