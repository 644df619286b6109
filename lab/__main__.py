"""The lab's commands: python -m lab --help"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from lab import cgroups, images, layout
from lab.build import build
from lab.layout import LAYERS, NODES, RUN
from lab.shell import start, wait_for

PID_FILE = RUN / "pid"


def init_pid() -> int | None:
    """Return the lab's first process, which is the only child of the `unshare` that we started."""
    try:
        parent = PID_FILE.read_text()
        pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        return pid if b"lab.init" in Path(f"/proc/{pid}/cmdline").read_bytes() else None
    except (OSError, ValueError):
        return None


def up() -> None:
    if not init_pid():
        boot()
    if os.environ.get("LAB_ADD_ONS") and subprocess.call(inside([sys.executable, "-m", "lab.add_ons"])):
        sys.exit("lab: the add-ons did not start")


def boot() -> None:
    if not (cgroups.MOUNT / "memory").is_dir():
        sys.exit("lab: needs cgroup v1")
    down()
    build()
    RUN.mkdir(mode=0o700)
    cgroups.create()
    namespaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    env = os.environ | {"PATH": f"{layout.PROGRAMS}/bin:{os.environ['PATH']}"}
    program = [sys.executable, "-m", "lab.init"]
    init = start(
        "init", *namespaces, *program, env=env, cwd=Path(__file__).parents[1], start_new_session=True
    )
    PID_FILE.write_text(str(init.pid))
    wait_for("the clusters", lambda: layout.READY.exists() or init.poll() is not None)
    if not layout.READY.exists():
        sys.exit(f"lab: did not start; the logs are in {RUN}\n{(RUN / 'init.log').read_text()}")


def down() -> None:
    if pid := init_pid():
        os.kill(pid, signal.SIGKILL)
        wait_for("the lab's processes to end", lambda: not Path(f"/proc/{pid}").exists())
    cgroups.remove()
    shutil.rmtree(RUN, ignore_errors=True)


def inside(command: list[str]) -> list[str]:
    """Return the command line that runs `command` in the lab's network."""
    variables = {
        "KUBECONFIG": layout.A.kubeconfig,
        "LAB_KUBECONFIG_A": layout.A.kubeconfig,
        "LAB_KUBECONFIG_B": layout.B.kubeconfig,
        "LAB_DATA": layout.SHARED_DISK,
        "LAB_S3_URL": layout.S3_URL,
        "LAB_S3_KEY": layout.S3_KEY,
        "LAB_S3_SECRET": layout.S3_SECRET,
    }
    pid = init_pid() or sys.exit("lab: not up")
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return ["nsenter", f"--target={pid}", "--net", "env", *assignments, *command]


def run_with_lab(command: list[str]) -> int:
    """Run a command with the lab up. A lab that was up before stays up."""
    was_up = init_pid() is not None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        up()
        return subprocess.call(inside(command))
    finally:
        if not was_up:
            down()


def load(name: str, sources: list[str]) -> None:
    layers = []
    for number, source in enumerate(sources):
        if "/" not in source and (LAYERS / f"{source}.tar").exists():
            layers.append(source)
        else:
            layers.append(f"{name}.{number}")
            images.pack_layer(layers[-1], Path(source))
    for node in NODES:
        images.load(node, name, layers)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lab", description="Two Kubernetes clusters for tests.")
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("build", help="install the lab's programs and build its images")
    actions.add_parser("up", help="build what is missing, and start the lab")
    actions.add_parser("down", help="end every process of the lab")
    for action, text in {"exec": "run a command in the lab's network", "run": "up, exec, down"}.items():
        actions.add_parser(action, help=text).add_argument("command", nargs=argparse.REMAINDER)
    loader = actions.add_parser("load", help="put the image lab/NAME:1 on the running nodes")
    loader.add_argument("name")
    loader.add_argument("layers", nargs="+", help="a folder, or a layer of the lab's such as hpc")
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("lab: needs root. To test on other clusters, set LAB_KUBECONFIG_A and LAB_KUBECONFIG_B.")
    os.environ["PATH"] += f":{layout.PROGRAMS}/bin:/usr/sbin"

    match arguments.action:
        case "build":
            if not init_pid():  # A running lab's stores are in use.
                build()
        case "up":
            up()
        case "down":
            down()
        case "exec":
            os.execvp("nsenter", inside(arguments.command))
        case "run":
            sys.exit(run_with_lab(arguments.command))
        case "load":
            load(arguments.name, arguments.layers)


if __name__ == "__main__":
    main()
