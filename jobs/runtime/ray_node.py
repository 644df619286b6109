"""Runs one instance of a Ray job, with the image's own Python.

    ray_node.py head OPTION... COMMAND   runs the command once all nodes have joined, and ends with it
    ray_node.py worker OPTION...         joins the head, and serves until the head has gone

The options are for `ray start`. The head is at $RAY_ADDRESS, and the job has $NNODES nodes.
The head opens $TRAINSHED_READY_PORT while workers may join.
Ray runs in a session of its own, so that it outlives a command that saves its work after SIGTERM.
"""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Event, Thread

BY_SIGNAL = 128
TERMINATED = BY_SIGNAL + signal.SIGTERM
REPORT_SECONDS = 30
OBJECT_STORE_SHARE, LARGEST_OBJECT_STORE = 0.3, 200 * 10**9  # Ray's own defaults.
FIRST_WITH_TOKENS = (2, 52)

terminated = Event()


def say(text: str) -> None:
    print(f"[trainshed] {text}", flush=True)


def exit_code(process: subprocess.Popen) -> int:
    code = process.wait()
    return code if code >= 0 else BY_SIGNAL - code


def ready_address() -> tuple[str, int]:
    return os.environ["RAY_ADDRESS"].rpartition(":")[0].strip("[]"), int(os.environ["TRAINSHED_READY_PORT"])


def head_is_ready() -> bool:
    try:
        socket.create_connection(ready_address(), timeout=5).close()
    except OSError:
        return False
    return True


def announce_readiness() -> None:
    """Take connections from now on. Ray's own port opens too early: a worker that comes then gives up."""
    family = socket.AF_INET6 if ":" in os.environ["TRAINSHED_ADDRESS"] else socket.AF_INET
    server = socket.create_server(("", ready_address()[1]), family=family, backlog=1024)

    def serve() -> None:
        while True:
            with suppress(OSError):
                server.accept()[0].close()

    Thread(target=serve, daemon=True).start()


def memory_options() -> list[str]:
    """Divide the instance's memory between tasks and the object store, which must fit into /dev/shm."""
    limit = int(os.environ.get("TRAINSHED_MEMORY", 0))
    if not limit:
        return []
    room = shutil.disk_usage("/dev/shm").free * 0.95
    store = int(min(limit * OBJECT_STORE_SHARE, room, LARGEST_OBJECT_STORE))
    return [f"--object-store-memory={store}", f"--memory={limit - store}"]


def start_ray(options: list[str]) -> subprocess.Popen:
    own = shlex.split(os.environ.get("RAY_START_OPTIONS", ""))  # Last, so that they overrule ours.
    address = f"--node-ip-address={os.environ['TRAINSHED_ADDRESS']}"
    argv = [sys.executable, "-m", "ray.scripts.scripts", "start", address]
    env = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    return subprocess.Popen([*argv, *options, *memory_options(), *own], env=env, start_new_session=True)


def stop_ray(ray: subprocess.Popen) -> None:
    """Kill it. Nothing needs it any more, and after SIGTERM it would drain its node for half a minute."""
    with suppress(ProcessLookupError):
        os.killpg(ray.pid, signal.SIGKILL)
    ray.wait()


def await_head() -> None:
    began, reported = time.monotonic(), False
    while not (head_is_ready() or terminated.wait(0.5)):
        if not reported and time.monotonic() - began > REPORT_SECONDS:
            say("The head has not started Ray yet, or cannot be reached at {}:{}.".format(*ready_address()))
            reported = True


def count_nodes() -> None:
    """End when all nodes have joined. It runs as a process of its own, since Ray takes over signals."""
    import ray

    if tuple(map(int, ray.__version__.split(".")[:2])) < FIRST_WITH_TOKENS:
        say(f"Ray {ray.__version__} ignores the job's token, so whoever reaches its ports can run code.")
    wanted, seconds = int(os.environ["NNODES"]), int(os.environ["TRAINSHED_JOIN_SECONDS"])
    began, reported = time.monotonic(), 0
    ray.init(logging_level="error", log_to_driver=False)
    while (joined := sum(node["Alive"] for node in ray.nodes())) < wanted:
        waited = time.monotonic() - began
        if waited > seconds:
            sys.exit(f"Only {joined} of {wanted} Ray nodes joined within {seconds} s.")
        if waited // REPORT_SECONDS > reported:
            say(f"{joined} of {wanted} Ray nodes have joined.")
            reported += 1
        time.sleep(0.5)
    say(f"Ray has all of its nodes ({wanted}). The command starts.")


def finish(process: subprocess.Popen) -> int:
    """Return its exit code, or kill it on SIGTERM."""
    while process.poll() is None and not terminated.wait(0.1):
        pass
    process.kill()
    return TERMINATED if terminated.is_set() else exit_code(process)


def run_command(text: str) -> int:
    shell = shutil.which("bash") or "/bin/sh"
    # stop.sh spares a session's leader, so that must not be the command itself.
    leader = ["/bin/sh", "-c", '"$@" & wait $! 2>/dev/null', "sh"]
    command = subprocess.Popen([*leader, shell, "-c", text, Path(shell).name], start_new_session=True)
    while command.poll() is None and not terminated.wait(0.1):
        pass
    if terminated.is_set():
        stop = Path(os.environ.get("TRAINSHED_CONTROL", "/etc/trainshed"), "stop.sh")
        subprocess.run(["/bin/sh", str(stop), str(command.pid)])
    return exit_code(command)


def run_head(options: list[str], command: str) -> int:
    ray = start_ray(["--head", *options])
    try:
        if code := finish(ray):  # Its daemons run on.
            return code
        announce_readiness()
        return finish(subprocess.Popen([sys.executable, __file__, "count"])) or run_command(command)
    finally:
        stop_ray(ray)


def run_worker(options: list[str]) -> int:
    await_head()
    if terminated.is_set():
        return TERMINATED
    ray = start_ray(["--block", f"--address={os.environ['RAY_ADDRESS']}", *options])
    # After SIGTERM it serves on while the head is there, whose command may need it to save.
    while ray.poll() is None and (not terminated.is_set() or head_is_ready()):
        time.sleep(0.5)
    stop_ray(ray)
    return TERMINATED if terminated.is_set() else exit_code(ray) or 1


def main(role: str, *arguments: str) -> int:
    if role == "count":
        count_nodes()
        return 0
    if not find_spec("ray"):
        sys.exit(f"{sys.executable}: No module named 'ray'")
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    return run_head(list(arguments[:-1]), arguments[-1]) if role == "head" else run_worker(list(arguments))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
