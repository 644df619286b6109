"""Who hears a stop, and who is left running so that a program can save."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from jobs import runtime
from tests.harness.requirements import require

WRAPPER = Path(runtime.__file__).with_name("wrapper.sh")
PYTHON = shlex.quote(sys.executable)
FILES = {
    # It needs its helper to save, as a training loop needs its DataLoader's workers.
    "train.py": """\
import os, signal, subprocess, sys, time
from pathlib import Path

rank, heard = os.environ.get("RANK", "0"), []
if rank not in sys.argv[1:]:
    signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
Path(f"up{rank}").touch()
while not heard:
    time.sleep(0.02)
time.sleep(0.5)
print("saving", flush=True)
helper.stdin.write(b"x")
assert helper.stdout.read(1) == b"x"
Path(f"saved{rank}").touch()
""",
    # As torchrun and mpirun do, it kills all ranks on a signal or a failure.
    "launch.py": """\
import os, signal, subprocess, sys, time

def abort(*_):
    for each in ranks:
        if each.poll() is None:
            os.killpg(each.pid, signal.SIGKILL)
    sys.exit(1)

variable, *argv = sys.argv[1:]
signal.signal(signal.SIGTERM, abort)
ranks = [
    subprocess.Popen(argv, env=os.environ | {variable: rank, "RANK": rank}, start_new_session=True)
    for rank in "01"
]
while True:
    if any(each.poll() for each in ranks):
        abort()
    time.sleep(0.01)
""",
    "start.sh": f'#!/bin/sh\n{PYTHON} train.py "$@"\ntouch went-on\n',
}


@pytest.fixture(params=["dash", "bash", "busybox"])
def stop(request, tmp_path, eventually):
    """Runs a command where that shell is the image's only one, stops it, and returns its output."""
    shell = require(shutil.which(request.param), request.param)
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "sh").symlink_to(shell)
    for name in ["cat", "grep", "mkdir", "mv", "sleep", "tee", "timeout", "touch", "tr", "yes"]:
        (programs / name).symlink_to(shell if request.param == "busybox" else shutil.which(name))
    if request.param == "bash":
        (programs / "bash").symlink_to(shell)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    def run(command, ranks=1):
        env = {"PATH": str(programs), "TRAINSHED_CONTROL": str(tmp_path), "TRAINSHED_STATE": str(tmp_path)}
        argv = [programs / "sh", WRAPPER, command.replace("python", PYTHON)]
        with (tmp_path / "output").open("wb") as output:
            reader = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=output, cwd=tmp_path)
        with reader.stdin:
            wrapper = subprocess.Popen(
                argv, env=env, cwd=tmp_path, stdout=reader.stdin, start_new_session=True
            )
        eventually(lambda: len(list(tmp_path.glob("up*"))) == ranks)
        wrapper.terminate()
        wrapper.wait(60)
        reader.wait(60)
        assert not (tmp_path / "went-on").exists()
        return (tmp_path / "output").read_text()

    yield run
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and Path(process.cwd()) == tmp_path:
                process.kill()


@pytest.mark.parametrize(
    "command",
    [
        "python train.py",
        "python train.py 2>&1 | tee log\ntouch went-on",
        'python train.py | cat | while read -r line; do echo "$line"; done',
        "sh start.sh",
        "./start.sh 2>&1 | tee log",
        f"{shutil.which('bash')} -c 'exec > >(tee log) 2>&1; python train.py; touch went-on'",
        "python train.py &\nwait",
        "(python train.py | tee log &)\nsleep 600",
        "timeout 600 sh start.sh",
        "yes | python train.py",
        "sleep 600 | python train.py",
        "python -c 'import subprocess; subprocess.run([\"./start.sh\"])'",
    ],
)
def test_a_program_saves_with_its_helper_and_its_filters_still_running(stop, tmp_path, command):
    assert "saving\n" in stop(command)
    assert (tmp_path / "saved0").exists()


def test_a_filter_may_go_on_after_its_program(stop, tmp_path):
    stop("python train.py | { cat >log; sleep 3; mv log uploaded; }")

    assert (tmp_path / "uploaded").read_text() == "saving\n"


def test_a_trap_runs_after_the_program_and_what_it_starts_is_not_signalled(stop, tmp_path):
    stop("trap 'sleep 0.5 && mv saved0 copied; exit' TERM\npython train.py | tee log\ntouch went-on")

    assert (tmp_path / "copied").exists()


def test_a_helper_that_outlives_its_program_is_ended_too(stop):
    helper = "trap 'echo helper heard; exit' TERM; touch up; while :; do sleep 0.1; done"
    program = f"import subprocess, time; subprocess.Popen(['sh', '-c', {helper!r}]); time.sleep(600)"

    assert "helper heard\n" in stop(f"python -c {shlex.quote(program)}")


@pytest.mark.parametrize(
    ("arguments", "savers"),
    [
        ("TORCHELASTIC_RUN_ID python train.py", "01"),
        ("OMPI_COMM_WORLD_RANK sh start.sh", "01"),
        ("OMPI_COMM_WORLD_RANK python train.py 1", "0"),
        ("TORCHELASTIC_RUN_ID sh start.sh 0 1", ""),
    ],
)
def test_a_launcher_hears_of_a_stop_once_its_ranks_have_saved(stop, tmp_path, arguments, savers):
    stop(f"python launch.py {arguments} | tee log\ntouch went-on", ranks=2)

    assert sorted(path.name for path in tmp_path.glob("saved*")) == [f"saved{rank}" for rank in savers]
