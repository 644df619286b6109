"""An instance of the local pool: the same wrapper and variables, for a process."""

from dataclasses import dataclass
from pathlib import Path

from jobs.plan import Address, InstancePlan, Plan
from jobs.render.files import WRAPPER, control_files
from jobs.render.local_files import preparation
from jobs.render.variables import plain_variables, secret_names


@dataclass(frozen=True)
class Process:
    """To be started as the leader of a new session, once the files are written."""

    argv: list[str]
    env: dict[str, str]
    files: dict[Path, str]


def instance_to_process(plan: Plan, instance: InstancePlan, folder: Path, secrets: dict[str, str]) -> Process:
    """`folder` is both the wrapper's control folder and its state folder."""
    variables = plain_variables(plan, instance)
    env = {
        "KUBERNETES_POD_NAME": instance.name,
        "CUDA_VISIBLE_DEVICES": ",".join(plan.launch.placement(instance.pool).devices.get(instance.rank, [])),
        **{name: secrets.get(name, "") for name in secret_names(plan, instance.pool)},
        **{name: "127.0.0.1" if isinstance(value, Address) else value for name, value in variables.items()},
        "TRAINSHED_CONTROL": str(folder),
        "TRAINSHED_STATE": str(folder),
    }
    files = {folder / path: text for path, text in control_files(plan, instance.pool).items()}
    before, scripts = preparation(plan, instance, folder, secrets)
    return Process([*before, "/bin/sh", str(folder / WRAPPER), instance.command], env, files | scripts)
