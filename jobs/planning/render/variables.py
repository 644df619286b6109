"""An instance's variables, from the layers that set them. Each layer overrides those before it."""

import re
import shlex
from collections.abc import Mapping

from jobs.planning.plan import Address, InstancePlan, Plan, ResolvedSpec, Variables
from jobs.planning.render.devices import chooses_devices, hiding_variables
from jobs.planning.render.files import WRAPPER, picks_interface
from jobs.planning.render.labels import GATED
from jobs.planning.render.objects import Manifest, annotation_path, literal
from jobs.planning.render.storage import input_variables, output_dir
from jobs.runtime import script

FEW_INSTANCES = 16
MOST_FOR_PY_SPY = 64  # Delivering it to more instances would strain the API server.
# The console ends a retained container. This margin only bounds one whose console is gone.
RETENTION_MARGIN_SECONDS = 600
Layer = dict[str, str | Address | None]  # None stands for a secret.
EXPORTS = "TRAINSHED_EXPORTS"
LEADER = "TRAINSHED_LEADER"
# Shell text. An IPv6 address needs brackets before a port.
LEADER_AS_HOST = f'`case ${LEADER} in *:*) echo "[${LEADER}]" ;; *) echo "${LEADER}" ;; esac`'
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "LIBRARY_PATH", "CPATH", "CLASSPATH")
READ_BY_WRAPPERS_PROGRAMS = re.compile(r"PATH|IFS|LD_\w+|PERL\w+")
REFERENCE = re.compile(r"(\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}|\$\([A-Z_][A-Z0-9_]*\))", re.ASCII)


def configured(resolved: ResolvedSpec, pool: str) -> Layer:
    """Return what people have set for a task: the defaults, and over them the job's own."""
    return defaults(resolved, pool) | chosen(resolved, pool)


def defaults(resolved: ResolvedSpec, pool: str) -> Layer:
    variables = shared(resolved, pool).items()
    return {name: value for name, value in variables if not chooses_devices(name, resolved.pools[pool])}


def shared(resolved: ResolvedSpec, pool_name: str) -> Layer:
    """Return what the profile, the pool and the workspace set for every job."""
    pool = resolved.pools[pool_name]
    return {
        "PYTHONUNBUFFERED": "1",
        **pool.profile.env,
        **pool.env,
        **dict.fromkeys(pool.secret_names),
        **resolved.workspace_env,
        **dict.fromkeys(resolved.workspace_secret_names),
    }


def injected(plan: Plan, instance: InstancePlan) -> Variables:
    resolved, profile = plan.resolved, plan.resolved.pools[instance.pool].profile
    output = output_dir(plan, instance.pool)
    return {
        "TRAINSHED_JOB_NAME": resolved.spec.name,
        "TRAINSHED_JOB_ID": resolved.job_id,
        "TRAINSHED_ATTEMPT": str(resolved.attempt),
        "TRAINSHED_RANK": str(instance.rank),
        **({"OUTPUT_DIR": output} if output else {}),
        **input_variables(resolved, instance.pool),
        **hiding_variables(resolved.pools[instance.pool], instance.size.accelerators),
        **({} if instance.size.accelerators else profile.env_without_cards),
        **instance.env,
    }


def chosen(resolved: ResolvedSpec, pool: str) -> Layer:
    spec = resolved.spec
    return {
        **spec.env,
        **dict.fromkeys(spec.secret_env),
        **spec.task_in(pool).env,
        **spec.parameter_variables,
    }


def secret_names(plan: Plan, pool: str) -> list[str]:
    layers = configured(plan.resolved, pool)
    key: Layer = {plan.key_variable: None} if plan.needs_key else {}
    return [name for name, value in (layers | key).items() if value is None]


def plain_variables(plan: Plan, instance: InstancePlan) -> Variables:
    """Return all variables but the secrets, with those that tell the wrapper how to act."""
    pool = plan.resolved.pools[instance.pool]
    layers = defaults(plan.resolved, pool.name) | injected(plan, instance) | chosen(plan.resolved, pool.name)
    plain: Variables = {name: value for name, value in layers.items() if value is not None}
    if plan.needs_key:  # A pool's or a workspace's plain value would hide the Secret's.
        plain.pop(plan.key_variable, None)
    variables = _with_exports(plain, pool.profile.env)
    if plan.leader_endpoint and plan.leader_endpoint not in chosen(plan.resolved, pool.name):
        export = f'export {plan.leader_endpoint}="{LEADER_AS_HOST}:{plan.port}"'
        variables |= {LEADER: Address.LEADER, EXPORTS: f"{export}\n{variables.get(EXPORTS, '')}".strip()}
    if pool.may_drop_output and not pool.local:
        variables["TRAINSHED_FLUSH_AT_EXIT"] = "1"
    if len(plan.instances) > MOST_FOR_PY_SPY:
        variables.setdefault("STACK_LISTENER", "1")
    if picks_interface(plan, pool.name):
        variables["TRAINSHED_NODE_ADDRESS"] = Address.OWN
    from_barrier = [name for name, value in variables.items() if value is Address.LEADER]
    if seconds := plan.retention_seconds(instance.pool):
        variables["TRAINSHED_RETAIN_SECONDS"] = str(seconds + RETENTION_MARGIN_SECONDS)
    if plan.has_barrier and not plan.standalone:
        # Each look forks a `sleep`, on nodes that are busy starting the job's other instances.
        variables[GATED] = "0.1" if len(plan.instances) <= FEW_INSTANCES else "2"
        if from_barrier:
            variables["TRAINSHED_LEADER_VARIABLES"] = " ".join(from_barrier)
    for name in from_barrier:
        variables[name] = plan.address(plan.leader) if plan.has_barrier else Address.OWN
    return variables


def _with_exports(variables: Variables, of_profile: Mapping[str, str]) -> Variables:
    """Move into one variable those that only the command may get, since they would disturb the wrapper."""
    deferred = {
        name: value
        for name, value in variables.items()
        if isinstance(value, str)
        and (_expands(name, value) or (_disturbs(name) and of_profile.get(name) != value))
    }
    lines = [f"export {name}={_quoted(name, value)}" for name, value in deferred.items()]
    others = {name: value for name, value in variables.items() if name not in deferred}
    return others | ({EXPORTS: "\n".join(lines)} if lines else {})


def _disturbs(name: str) -> bool:
    if not (name.isascii() and name.isidentifier()):
        return False
    wrappers_own = name.islower() and re.search(rf"\$\{{?{name}\b", script(WRAPPER))
    return bool(wrappers_own or READ_BY_WRAPPERS_PROGRAMS.fullmatch(name))


def _expands(name: str, value: str) -> bool:
    # A search path is written to extend the image's own, and any other value is text.
    names = {reference.strip("${}()") for reference in REFERENCE.findall(value)}
    return bool(names) and (name in SEARCH_PATHS or (name.endswith("PATH") and name in names))


def _quoted(name: str, value: str) -> str:
    if not _expands(name, value):
        return shlex.quote(value)
    parts = REFERENCE.split(value)  # Every second one is a reference.
    return "".join(
        f'"${part.strip("${}()")}"' if number % 2 else shlex.quote(part)
        for number, part in enumerate(parts)
        if part
    )


def variables_to_env(variables: Variables, from_annotations: dict[str, str]) -> list[Manifest]:
    fields = {"KUBERNETES_POD_NAME": "metadata.name"}
    fields |= {name: annotation_path(annotation) for name, annotation in from_annotations.items()}
    env = [_field_reference(name, path) for name, path in fields.items() if name not in variables]
    for name, value in variables.items():
        if isinstance(value, Address):
            env.append(_field_reference(name, "status.podIP"))
        else:
            env.append({"name": name, "value": literal(value)})
    return env


def _field_reference(name: str, path: str) -> Manifest:
    return {"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}}
