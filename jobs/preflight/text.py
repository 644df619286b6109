"""Slips in the command and the variables."""

from collections.abc import Iterator

from django.utils.translation import gettext, gettext_lazy

from jobs.findings import Finding, error, warning
from jobs.kinds.mpi.mpirun import ROCE_ONLY
from jobs.plan import Plan
from jobs.render.variables import injected
from jobs.spec import Task

PASTED = {
    "“”‘’": gettext_lazy("Line %(line)d has curly quotes, which the shell takes for letters. Retype them."),
    "\u00a0\u202f\u3000\u200b": gettext_lazy(
        "Line %(line)d has a no-break, full-width or zero-width space, which the shell takes for a letter. "
        "Retype it."
    ),
}
DEVICE_VARIABLES = ("NVIDIA_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES")


def check_commands(plan: Plan) -> Iterator[Finding]:
    for task in plan.spec.tasks:
        for name, command in commands(task).items():
            lines = command.split("\n")
            for letters, message in PASTED.items():
                number = next((n for n, line in enumerate(lines, 1) if not set(letters).isdisjoint(line)), 0)
                if number:
                    yield warning(plan.spec.field_of(task, name), str(message), line=number)


def check_variables(plan: Plan) -> Iterator[Finding]:
    spec = plan.spec
    for name in sorted(spec.env.keys() & spec.secret_env.keys()):
        yield error(
            f"env.{name}", gettext("%(name)s is also a secret variable. Keep one of the two."), name=name
        )
    for task in spec.tasks:
        of_each_role = {each.role: each for each in plan.instances_in(task.pool)}.values()
        ours = {"KUBERNETES_POD_NAME", *(name for each in of_each_role for name in injected(plan, each))}
        ours.update(["CUDA_VISIBLE_DEVICES"] if plan.launch.pools[task.pool].local else DEVICE_VARIABLES)
        for field, names in (
            ("env", spec.env),
            ("secret_env", spec.secret_env),
            (spec.field_of(task, "env"), task.env),
        ):
            for name in sorted(ours & names.keys()):
                message = gettext(
                    "%(name)s replaces the value that the job is given. Remove it, unless you mean to."
                )
                yield warning(f"{field}.{name}", message, name=name)


def check_network(plan: Plan) -> Iterator[Finding]:
    spec = plan.spec
    message = gettext("%(name)s is for RoCE, and may slow the InfiniBand of pool %(pool)s. Remove it.")
    for task in spec.tasks:
        if plan.launch.pools[task.pool].profile.network != "ib":
            continue
        for name in ROCE_ONLY:
            places = {
                f"env.{name}": name in spec.env,
                spec.field_of(task, f"env.{name}"): name in task.env,
                **{spec.field_of(task, field): f"{name}=" in text for field, text in commands(task).items()},
            }
            yield from (
                warning(field, message, name=name, pool=task.pool) for field in places if places[field]
            )


def commands(task: Task) -> dict[str, str]:
    """By field."""
    return {"command": task.command} | {f"roles.{name}.command": r.command for name, r in task.roles.items()}
