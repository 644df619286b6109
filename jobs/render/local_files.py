"""Code and mounts for a process of the local pool: the scripts that jobs/files/prepare.sh reads."""

import shlex
import sys
from importlib.resources import files
from pathlib import Path, PurePosixPath

from jobs.plan import CODE_DIR, InstancePlan, Plan
from jobs.render.fetching import FETCHER, Fetch, plan_fetch, secret_name
from jobs.render.storage import is_read_only
from jobs.spec import Mount

PREPARE = "prepare.sh"
LINK = """\
place() {
  [ ! -e "$2" ] || rmdir "$2" 2>/dev/null || { echo "A mount would replace $2 of the code." >&2; exit 1; }
  mkdir -p "${2%/*}"
  ln -s "$1" "$2"
}"""


def link_path(mount: Mount) -> str:
    """Mounting takes root, so a mount is a link under the working directory."""
    path = PurePosixPath(mount.path)
    return f"./{path.relative_to(CODE_DIR if path.is_relative_to(CODE_DIR) else '/')}"


def preparation(
    plan: Plan, instance: InstancePlan, folder: Path, secrets: dict[str, str]
) -> tuple[list[str], dict[Path, str]]:
    """The words to put before the wrapper's, and the files that they need."""
    scripts = {}
    if fetch := plan_fetch(plan, instance.pool):
        scripts[folder / "fetch.sh"] = _fetch_script(plan, instance, fetch, folder, secrets)
    if plan.spec.task_in(instance.pool).mounts:
        scripts[folder / "links.sh"] = _links_script(plan, instance.pool)
    if not scripts:
        return [], {}
    scripts[folder / PREPARE] = files("jobs.files").joinpath(PREPARE).read_text(encoding="utf-8")
    return ["/bin/sh", str(folder / PREPARE)], scripts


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
        "PYTHONPATH": Path(__file__).parents[2],
    }
    exports = [f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()]
    return "\n".join(
        ['rm "$0"', *exports, fetch.script or f"exec {shlex.join([sys.executable, *FETCHER])}\n"]
    )


def _source(plan: Plan, pool: str) -> str:
    code, origin = plan.spec.task_in(pool).code, plan.launch.origins.get(pool)
    if code and code.source == "volume":
        return f"{plan.launch.pools[pool].storage[code.storage].path}/{code.path}"
    return origin.file if origin else ""


def _links_script(plan: Plan, pool_name: str) -> str:
    pool, lines = plan.launch.pools[pool_name], [LINK]
    for mount in plan.spec.task_in(pool_name).mounts:
        target = str(PurePosixPath(pool.storage[mount.storage].path, mount.sub_path))
        if not is_read_only(pool, mount):
            lines.append(shlex.join(["mkdir", "-p", target]))
        lines.append(shlex.join(["place", target, link_path(mount)]))
    return "\n".join(lines) + "\n"
