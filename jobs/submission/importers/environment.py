"""A container's variables: plain ones, secret ones, and those that only the pod can know."""

import re
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from core.variables import MAX_VARIABLES, looks_secret
from jobs.planning.render.devices import is_read_by_runtime
from jobs.submission.importers.context import Context
from jobs.submission.importers.notes import PLACEHOLDER
from jobs.submission.importers.tree import YamlNode, refusal, take_all

# Kubernetes turns `$$` into `$`, and `$(NAME)` into the value of a variable that the pod defines.
REFERENCE = re.compile(r"\$\$|\$\(([A-Za-z_]\w*)\)", re.ASCII)
SET_BY_OPERATORS = re.compile(
    r"(PET_)?(MASTER_ADDR|MASTER_PORT|NNODES|NODE_RANK|NPROC_PER_NODE)|RANK|WORLD_SIZE|JOB_COMPLETION_INDEX"
    r"|JAX_(COORDINATOR_ADDRESS|NUM_PROCESSES|PROCESS_ID)"
)
# Setting these would point the job at a host that no longer exists.
SET_BY_KIND = {
    "pytorch": re.compile(r"(PET_)?MASTER_(ADDR|PORT)"),
    "jax": re.compile(r"JAX_(COORDINATOR_(ADDRESS|PORT)|NUM_PROCESSES|PROCESS_ID)"),
    "ray": re.compile(r"RAY_(ADDRESS|AUTH_MODE|AUTH_TOKEN)"),
}
FIELDS_IN_THE_SHELL = {"metadata.name": "$KUBERNETES_POD_NAME", "status.podIP": "$(hostname -i)"}
MAX_EXPANDED = 1024**2  # Variables that quote each other can double at every step.


@dataclass
class Environment:
    plain: dict[str, str] = field(default_factory=dict)
    secret: dict[str, str | None] = field(default_factory=dict)
    exports: dict[str, str] = field(default_factory=dict)  # Shell text, to be set before the command.
    expanded: int = 0

    @property
    def names(self) -> set[str]:
        return {*self.plain, *self.secret, *self.exports}

    def is_late(self, name: str) -> bool:
        """Return whether a variable's value is known only in the pod."""
        given = name in self.secret or name in self.exports or name == "KUBERNETES_POD_NAME"
        return name not in self.plain and (given or bool(SET_BY_OPERATORS.fullmatch(name)))

    def expand(self, node: YamlNode) -> str:
        def value(found: re.Match[str]) -> str:
            text = self.plain.get(found[1], found[0]) if found[1] else "$"
            self.expanded += len(text)
            if self.expanded > MAX_EXPANDED:
                raise refusal(node.line, _("With $(NAME) filled in, the variables are too long."))
            return text

        return REFERENCE.sub(value, node.text())


def container_to_environment(container: YamlNode, context: Context, kind: str) -> Environment:
    environment = Environment()
    for name, value, source in declared(container, context):
        if len(environment.plain) + len(environment.secret) > MAX_VARIABLES:
            raise refusal(value.line, _("A job has at most %(limit)d variables."), limit=MAX_VARIABLES)
        ours = name == "KUBERNETES_POD_NAME" or (kind in SET_BY_KIND and SET_BY_KIND[kind].fullmatch(name))
        if ours or is_read_by_runtime(name):
            take_all([value, source])
            message = _("%(name)s was left out: Trainshed or the pool sets it.")
            context.notes.add(message, source or value, name=name)
        elif source:
            add_indirect(environment, name, source, context)
        else:
            add_value(environment, name, value, context)
    return environment


def declared(container: YamlNode, context: Context) -> list[tuple[str, YamlNode, YamlNode]]:
    """Return each variable's name, with its `value` and its `valueFrom`."""
    variables = []
    for source in container.at("envFrom").entries():
        secret = bool(source.at("secretRef"))
        name = source.at("secretRef" if secret else "configMapRef", "name").word()
        document = context.objects.get(("secret" if secret else "configmap", name), YamlNode())
        data = document.at("data").fields() | document.at("stringData").fields()
        if not data:
            message = _("The variables of “%(name)s” are not in this file. Add those that the job needs.")
            context.notes.add(message, source, name=name)
        prefix = source.at("prefix").word()
        from_secret = YamlNode({"secretKeyRef": YamlNode(name)}, source.line) if secret else YamlNode()
        variables += [(prefix + key, value, from_secret) for key, value in data.items()]
        if len(variables) > MAX_VARIABLES:
            break
    env = container.at("env")
    if isinstance(env.value, dict):
        return variables + [(name, value, YamlNode()) for name, value in env.value.items()]
    listed = [(each.at("name").word(), each.at("value"), each.at("valueFrom")) for each in env.entries()]
    return variables + listed


def add_value(environment: Environment, name: str, node: YamlNode, context: Context) -> None:
    value = environment.expand(node)
    unfilled = PLACEHOLDER.fullmatch(value.strip())
    if looks_secret(name) and value:
        environment.secret[name] = None if unfilled else value
        context.notes.add(_("%(name)s became a secret variable."), node, name=name)
        return
    environment.plain[name] = value
    if unfilled:
        message = _("%(name)s holds the placeholder %(placeholder)s. Fill it in.")
        context.notes.add(message, node, name=name, placeholder=unfilled[0])
    elif any(reference and environment.is_late(reference) for reference in REFERENCE.findall(value)):
        message = _(
            "%(name)s refers to a value that is known only in the pod. Set it in the command instead."
        )
        context.notes.add(message, node, name=name)


def add_indirect(environment: Environment, name: str, source: YamlNode, context: Context) -> None:
    source.take()
    reference = source.at("configMapKeyRef")
    config_map = context.objects.get(("configmap", reference.at("name").word()), YamlNode())
    in_the_shell = FIELDS_IN_THE_SHELL.get(source.at("fieldRef", "fieldPath").word())
    if source.at("secretKeyRef"):
        environment.secret[name] = None
        context.notes.add(_("%(name)s came from a Secret. Enter it as a secret variable."), source, name=name)
    elif value := config_map.at("data", reference.at("key").word()):
        environment.plain[name] = value.text()
    elif in_the_shell and name.isidentifier() and name.isascii():
        environment.exports[name] = in_the_shell
        context.notes.add(_("%(name)s is now set by a line in the command."), source, name=name)
    else:
        context.notes.add(_("%(name)s was left out: its value came from the cluster."), source, name=name)
