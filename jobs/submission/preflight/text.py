"""Likely mistakes in the command and the variables."""

from collections.abc import Iterator, Mapping

from django.utils.translation import gettext_lazy

from core.languages import gettext
from core.variables import looks_secret
from jobs.planning import Finding, JobSpec, Plan, Task, error, warning
from jobs.planning.kinds.mpi.mpirun import ROCE_ONLY
from jobs.planning.render.devices import chooses_devices
from jobs.planning.render.variables import injected, shared

PASTED = {
    "“”‘’": gettext_lazy("Line %(line)d has curly quotes, which the shell takes for letters. Retype them."),
    "\u00a0\u202f\u3000\u200b": gettext_lazy(
        "Line %(line)d has a no-break, full-width or zero-width space, which the shell takes for a letter. "
        "Retype it."
    ),
}


def check_commands(plan: Plan) -> Iterator[Finding]:
    for task in plan.spec.tasks:
        for field, command in plan.spec.commands_of(task).items():
            lines = command.split("\n")
            for letters, message in PASTED.items():
                number = next((n for n, line in enumerate(lines, 1) if not set(letters).isdisjoint(line)), 0)
                if number:
                    yield warning(field, str(message), line=number)


def check_variables(plan: Plan) -> Iterator[Finding]:
    spec = plan.spec
    message = gettext("%(name)s is also a secret variable. Keep one of the two.")
    for field, plain in (("env", spec.env.keys()), ("parameters", spec.parameters.keys())):
        yield from (error(f"{field}.{name}", message, name=name) for name in sorted(plain & spec.secret_env))
    for task in spec.tasks:
        of_each_role = {each.role: each for each in plan.instances_in(task.pool)}.values()
        ours = {"KUBERNETES_POD_NAME", *(name for each in of_each_role for name in injected(plan, each))}
        ours = {name for name in ours if not chooses_devices(name, plan.resolved.pools[task.pool])}
        for field, names in variables(spec, task).items():
            for name in sorted(ours & names.keys()):
                message = gettext(
                    "%(name)s replaces the value that the job is given. Remove it, unless you mean to."
                )
                yield warning(f"{field}.{name}", message, name=name)


def check_secrets(spec: JobSpec) -> Iterator[Finding]:
    for name, value in spec.secret_env.items():
        # A key of several lines needs its last line break.
        if value and value != value.strip() and "\n" not in value.strip():
            message = gettext(
                "%(name)s starts or ends with a space or a line break, which the job will get too."
            )
            yield warning(f"secret_env.{name}", message, name=name)
    message = gettext("Everyone in the workspace can read %(name)s. Make it a secret variable of the job.")
    by_field = {"env": spec.env, "parameters": spec.parameter_variables}
    by_field |= {spec.field_of(task, "env"): task.env for task in spec.tasks}
    for field, plain in by_field.items():
        exposed = (name for name, value in plain.items() if value and looks_secret(name))
        yield from (warning(f"{field}.{name}", message, name=name) for name in exposed)


def check_device_variables(plan: Plan) -> Iterator[Finding]:
    for task in plan.spec.tasks:
        pool = plan.resolved.pools[task.pool]
        message = gettext("%(name)s would choose devices that the job lacks. Ask for %(unit)ss instead.")
        for field, names in variables(plan.spec, task).items():
            yield from (
                error(f"{field}.{name}", message, name=name, unit=pool.profile.unit)
                for name in names
                if chooses_devices(name, pool)
            )
        message = gettext("%(name)s is left out: the workspace or the pool sets it, but it chooses devices.")
        for name in shared(plan.resolved, task.pool):
            if chooses_devices(name, pool):
                yield warning("env", message, name=name)


def check_network(plan: Plan) -> Iterator[Finding]:
    spec = plan.spec
    message = gettext("%(name)s is for RoCE, and may slow the InfiniBand of pool %(pool)s. Remove it.")
    for task in spec.tasks:
        if plan.resolved.pools[task.pool].profile.network != "ib":
            continue
        for name in ROCE_ONLY:
            fields = [f"env.{name}"] if name in spec.env else []
            if name in task.env:
                fields.append(spec.field_of(task, f"env.{name}"))
            fields += [field for field, text in spec.commands_of(task).items() if f"{name}=" in text]
            yield from (warning(field, message, name=name, pool=task.pool) for field in fields)


def variables(spec: JobSpec, task: Task) -> dict[str, Mapping[str, object]]:
    """Return the job's own variables that reach a task, by field."""
    return {
        "env": spec.env,
        "secret_env": spec.secret_env,
        "parameters": spec.parameters,
        spec.field_of(task, "env"): task.env,
    }
