"""ray_node.py with a stand-in for Ray, whose nodes only sleep. tests/frameworks runs it with the real one."""

import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from jobs import runtime

pytestmark = pytest.mark.system

RUNTIME = Path(runtime.__file__).parent
RAY = """
from pathlib import Path
__version__ = "2.61.0"
def init(**options): pass
def nodes(): return [{"Alive": True} for each in Path().glob("node-*")]
"""
START = """
import os, pathlib, sys, time
if "--block" in sys.argv:
    assert list(pathlib.Path().glob("node-*")), "The head has not started."
else:
    time.sleep(1)
node = os.getpid() if "--block" in sys.argv else os.fork()
if node:
    pathlib.Path(f"node-{node}").touch()
if node and "--block" not in sys.argv:
    sys.exit()
time.sleep(60)
"""
SAVES = """
import os, pathlib, signal, time
def save(*_):
    time.sleep(1)
    pids = [each.name.removeprefix("node-") for each in pathlib.Path().glob("node-*")]
    print("saved with", sum(os.path.exists(f"/proc/{pid}") for pid in pids))
    os._exit(3)
signal.signal(signal.SIGTERM, save)
print("training", flush=True)
time.sleep(60)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "ray/scripts").mkdir(parents=True)
    for path, text in {"ray/__init__.py": RAY, "ray/scripts/scripts.py": START, "saves.py": SAVES}.items():
        (tmp_path / path).write_text(text)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {
        "PATH": "/usr/bin:/bin",
        "PYTHONPATH": str(tmp_path),
        "PYTHONUNBUFFERED": "1",
        "TRAINSHED_READY_PORT": str(port),
        "RAY_ADDRESS": "127.0.0.1:6379",
        "NNODES": "2",
        "TRAINSHED_ADDRESS": "127.0.0.1",
        "TRAINSHED_CONTROL": str(RUNTIME),
        "TRAINSHED_JOIN_SECONDS": "60",
    }
    with ExitStack() as stack:

        def start(*arguments, **more):
            argv = [sys.executable, RUNTIME / "ray_node.py", *arguments]
            options = {"cwd": tmp_path, "env": env | more, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(argv, stderr=subprocess.STDOUT, **options))
            stack.callback(process.terminate)
            return process

        yield start


def test_ray_outlives_a_command_that_saves_and_the_command_gives_the_result(start):
    worker, head = start("worker"), start("head", f"{sys.executable} saves.py")
    assert "training\n" in iter(head.stdout.readline, "")
    worker.terminate()
    head.terminate()
    assert head.stdout.read() == "saved with 2\n"
    assert (head.wait(), worker.wait()) == (3, 143)


def test_the_command_does_not_run_without_all_nodes(start):
    head = start("head", "echo ran", TRAINSHED_JOIN_SECONDS="0")
    assert "of 2 Ray nodes joined" in head.stdout.read().splitlines()[-1]
    assert head.wait() == 1
