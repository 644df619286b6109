"""An instance of the local pool as a process: its variables, and the scripts that prepare.sh reads."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from core.disk import free_and_reserve
from jobs.planning.plan import CODE_DIR, Address, InstancePlan, Plan
from jobs.planning.render.fetching import FETCHER, Fetch, plan_fetch, secret_name
from jobs.planning.render.files import WRAPPER, control_files
from jobs.planning.render.storage import is_read_only
from jobs.planning.render.variables import plain_variables, secret_names
from jobs.planning.spec import Mount
from jobs.runtime import script, spool

PREPARE = "prepare.sh"
LINK = """\
place() {
  [ ! -e "$2" ] || rmdir "$2" 2>/dev/null || { echo "A mount would replace $2 of the code." >&2; exit 1; }
  mkdir -p "${2%/*}"
  ln -s "$1" "$2"
}"""


@dataclass(frozen=True)
class Process:
    """To be started as the leader of a new session, once the files are written."""

    argv: list[str]
    env: dict[str, str]
    files: dict[Path, str]


def spool_command(folder: Path, reserve: int) -> str:
    """Return the command line that writes the output. With -I, the job's variables cannot disturb it."""
    return shlex.join([sys.executable, "-I", "-S", spool.__file__, str(folder), str(reserve)])


def instance_to_process(plan: Plan, instance: InstancePlan, folder: Path, secrets: dict[str, str]) -> Process:
    """Return the process that runs an instance. `folder` is the wrapper's control and state folder."""
    variables = plain_variables(plan, instance)
    devices = plan.resolved.placement(instance.pool).devices.get(instance.rank, [])
    env = {
        "KUBERNETES_POD_NAME": instance.name,
        "CUDA_VISIBLE_DEVICES": ",".join(devices),
        **{name: secrets.get(name, "") for name in secret_names(plan, instance.pool)},
        **{name: "127.0.0.1" if isinstance(value, Address) else value for name, value in variables.items()},
        "TRAINSHED_CONTROL": str(folder),
        "TRAINSHED_STATE": str(folder),
        "TRAINSHED_SPOOL": spool_command(folder, free_and_reserve(folder)[1]),
    }
    files = {folder / path: text for path, text in control_files(plan, instance.pool).items()}
    argv = ["/bin/sh", str(folder / WRAPPER), instance.command]
    fetch, mounts = plan_fetch(plan, instance.pool), plan.spec.task_in(instance.pool).mounts
    if fetch:
        files[folder / "fetch.sh"] = _fetch_script(plan, instance, fetch, folder, secrets)
    if mounts:
        files[folder / "links.sh"] = _links_script(plan, instance.pool)
    if fetch or mounts:
        files[folder / PREPARE] = script(PREPARE)
        argv = ["/bin/sh", str(folder / PREPARE), *argv]
    return Process(argv, env, files)


def link_path(mount: Mount) -> str:
    """Return where a mount is linked under the working directory. Mounting would take root."""
    path = PurePosixPath(mount.path)
    return f"./{path.relative_to(CODE_DIR if path.is_relative_to(CODE_DIR) else '/')}"


def _fetch_script(
    plan: Plan, instance: InstancePlan, fetch: Fetch, folder: Path, secrets: dict[str, str]
) -> str:
    variables = {
        **fetch.env,
        **{name: secrets.get(secret_name(name), "") for name in fetch.secrets},
        "KUBERNETES_POD_NAME": instance.name,
        "CODE_FROM": _source(plan, instance.pool),
        "CODE_FOLDER": folder / "work",
        "CODE_COMMIT_FILE": folder / "commit",
        "CODE_RESULT_FILE": folder / "fetch-result",
        "PYTHONPATH": Path(__file__).parents[3],
    }
    exports = [f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()]
    fetcher = shlex.join([sys.executable, *FETCHER, "jobs.runtime.fetch"])
    return "\n".join(['rm "$0"', *exports, fetch.script or f"exec {fetcher}\n"])


def _source(plan: Plan, pool: str) -> str:
    code, origin = plan.spec.task_in(pool).code, plan.resolved.origins.get(pool)
    if code and code.source == "volume":
        return f"{plan.resolved.pools[pool].storage[code.storage].path}/{code.path}"
    return origin.file if origin else ""


def _links_script(plan: Plan, pool_name: str) -> str:
    pool, lines = plan.resolved.pools[pool_name], [LINK]
    for mount in plan.spec.task_in(pool_name).mounts:
        target = str(PurePosixPath(pool.storage[mount.storage].path, mount.sub_path))
        if not is_read_only(pool, mount):
            lines.append(shlex.join(["mkdir", "-p", target]))
        lines.append(shlex.join(["place", target, link_path(mount)]))
    return "\n".join(lines) + "\n"
