"""KubeRay's RayJob: a cluster of a head and groups of workers, and an entry point that runs on it."""

import json
import re
import shlex
from typing import Any

from django.utils.translation import gettext as _

from jobs.planning import Invalid
from jobs.submission.importers.context import Context
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.outline import Outline, Replicas, run_policy
from jobs.submission.importers.reading import read_documents
from jobs.submission.importers.tree import YamlNode, refusal, take_all

OUR_OPTIONS = {"address", "block", "dashboard-host", "dashboard-port", "head", "node-ip-address", "port"}
TAKE_TRUE_OR_FALSE = {"include-dashboard", "include-log-monitor", "log-color"}  # The others are flags.
RAYS_PORTS = {"gcs", "gcs-server", "redis", "dashboard", "client"}
NOT_TEXT = {"pip_check", "uv_check", "eager_install", "setup_timeout_seconds"}  # In a runtime environment.


def ray_job(document: YamlNode, context: Context) -> Outline:
    spec, notes = document.at("spec"), context.notes
    cluster = spec.at("rayClusterSpec")
    if spec.at("clusterSelector"):
        message = _(
            "This RayJob uses a cluster that exists already. Put that cluster's spec in rayClusterSpec."
        )
        raise refusal(spec.at("clusterSelector").line, message)
    if not cluster.at("headGroupSpec"):
        message = _("The job has no spec.%(key)s. Check the indentation.")
        raise refusal(spec.line, message, key="rayClusterSpec.headGroupSpec")

    environment = runtime_environment(spec.at("runtimeEnvYAML"))
    variables = environment.pop("env_vars", YamlNode())
    groups = [read_group("head", 1, cluster.at("headGroupSpec"), variables, notes)]
    for group in cluster.at("workerGroupSpecs").entries():
        groups.append(read_group("worker", count_workers(group, notes), group, variables, notes))
    if cluster.at("enableInTreeAutoscaling").flag() | cluster.at("autoscalerOptions").take():
        notes.add(_("Autoscaling was left out: the number of instances is fixed."), cluster)
    cluster.at("rayVersion").take()  # It only describes the image.
    if not spec.at("shutdownAfterJobFinishes").flag():
        notes.add(_("The Ray cluster ends with the command, and is not kept for further jobs."))
    return Outline("ray", groups, run_policy(spec, context), command=command_of(spec, environment, notes))


def count_workers(group: YamlNode, notes: Notes) -> int:
    keys = ("replicas", "minReplicas", "maxReplicas", "numOfHosts")
    replicas, least, most, hosts = (notes.number(group.at(key)) for key in keys)
    count = max(replicas or 0, least or 0)
    count = count if most is None else min(count, most)
    if not count:
        notes.add(_("This group has no replicas at the start, so it was left out."), group)
    group.at("groupName").take()
    return count * (hosts or 1)


def read_group(role: str, count: int, group: YamlNode, variables: YamlNode, notes: Notes) -> Replicas:
    for container in group.at("template", "spec", "containers").entries()[:1]:  # Ray's is the first.
        take_all(each for each in container.at("ports").entries() if each.at("name").plain() in RAYS_PORTS)
        if re.search(r"\bray start\b|KUBERAY_GEN_RAY_START_CMD", container.all_text()):
            for key in ("command", "args"):
                container.fields().pop(key, None)
            notes.add(_("The container's command was left out: Trainshed starts Ray itself."), container)
        add_variables(container, variables)
    options = " ".join(start_options(group.at("rayStartParams"), notes))
    line = f"export RAY_START_OPTIONS={shlex.quote(options)}" if options else ""
    return Replicas(role, count, group.at("template"), line)


def start_options(parameters: YamlNode, notes: Notes) -> list[str]:
    """Return them as KubeRay writes them on a command line, where a value brings its own quotes."""
    options = []
    for name, node in parameters.fields().items():
        value = node.word()
        if name in OUR_OPTIONS:
            notes.add(_("%(name)s was left out: Trainshed or the pool sets it."), node, name=name)
        elif value.lower() not in ("true", "false") or name in TAKE_TRUE_OR_FALSE:
            options.append(f"--{name}={value}")
        elif node.flag():
            options.append(f"--{name}")
    if options:
        notes.add(_("rayStartParams became RAY_START_OPTIONS, in the role's command."), parameters)
    return options


def add_variables(container: YamlNode, variables: YamlNode) -> None:
    if not variables:
        return
    # Ray takes these values as they are, where Kubernetes would fill in $(NAME).
    added = {
        name: YamlNode(node.text().replace("$", "$$"), node.line) for name, node in variables.fields().items()
    }
    entries = [YamlNode({"name": YamlNode(name), "value": node}, node.line) for name, node in added.items()]
    container.fields()["env"] = YamlNode([*container.at("env").entries(), *entries], container.line, "env")


def runtime_environment(node: YamlNode) -> dict[str, YamlNode]:
    """Read the YAML that this one value holds. All of it counts as being on the value's line."""
    try:
        parts = read_documents(node.text(), Notes())[:1]
    except Invalid as invalid:
        message = _("runtimeEnvYAML cannot be read. Within it: %(cause)s")
        raise refusal(node.line, message % {"cause": invalid.findings[0].message}) from invalid
    for part in parts:  # It grows.
        part.line, part.name = node.line, part.name or node.name
        parts += part.children()
    return dict(parts[0].fields()) if parts else {}


def command_of(spec: YamlNode, environment: dict[str, YamlNode], notes: Notes) -> str:
    entry_point = spec.at("entrypoint").word()
    if not entry_point:
        notes.add(_("The file has no entrypoint. Enter the start command."), spec)
    if not environment:
        return entry_point
    written = json.dumps({name: typed(node) for name, node in environment.items()}, ensure_ascii=False)
    message = _(
        "The command uses “ray job submit”, which sets up %(names)s. The program then gets no SIGTERM on a "
        "stop, and any failure is exit code 1."
    )
    notes.add(message, spec.at("runtimeEnvYAML"), names=", ".join(environment))
    return f"ray job submit --runtime-env-json {shlex.quote(written)} -- {entry_point}" if entry_point else ""


def typed(node: YamlNode) -> Any:
    if isinstance(node.value, dict):
        return {name: typed(child) for name, child in node.value.items()}
    if node.name in NOT_TEXT and isinstance(node.value, str):
        return int(node.word()) if re.fullmatch(r"-?[0-9]{1,9}", node.word()) else node.flag()
    return node.plain()
