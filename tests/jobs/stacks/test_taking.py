"""take.sh on real Python processes, by py-spy and by the listener, which must both leave them unharmed."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from jobs import runtime
from jobs.lifecycle.drivers import py_spy
from jobs.stacks.processes import read_processes

RUNTIME = Path(runtime.__file__).parent
SHELLS = [shell for shell in (["sh"], ["busybox", "sh"]) if shutil.which(shell[0])]
WAITS = """\
def load_shard(password='swordfish'):
    print('up', flush=True)
    input()
load_shard()
print('on')
"""


@pytest.fixture
def start(tmp_path):
    """Runs a program through the wrapper, until it prints "up"."""
    (tmp_path / "python").symlink_to(RUNTIME / "stacks")
    os.mkfifo(tmp_path / "input")
    keyboard, started = os.open(tmp_path / "input", os.O_RDWR), []

    def run(program, listener="1", before="", options="", **variables):
        (tmp_path / "train.py").write_text(program)
        env = {
            "PATH": os.environ["PATH"],
            "TRAINSHED_CONTROL": str(tmp_path),
            "TRAINSHED_STATE": str(tmp_path),
        }
        env |= {"STACK_LISTENER": listener, "PYTHONDONTWRITEBYTECODE": "1"} | variables
        argv = ["sh", RUNTIME / "wrapper.sh", f"{before} {sys.executable} {options} train.py <input"]
        process = subprocess.Popen(
            argv, env=env, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
        started.append(process)
        process.stdout.readline()
        assert process.stdout.readline() == "up\n"
        process.finish = lambda: os.write(keyboard, b"\n") and (process.stdout.read(), process.wait())
        return process

    yield run
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()
    os.close(keyboard)


@pytest.fixture
def take(tmp_path):
    def run(spy=False, rounds=1, shell=("sh",)):
        arguments = [f"TRAINSHED_STATE={tmp_path}", py_spy.path() if spy else "", str(rounds)]
        run.output = subprocess.run(
            [*shell, RUNTIME / "stacks/take.sh", *arguments], capture_output=True, text=True
        ).stdout
        return read_processes(0, run.output)

    return run


def can_spy():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return os.geteuid() == 0 or not scope.exists() or scope.read_text() == "0\n"


needs_py_spy = pytest.mark.skipif(not can_spy(), reason="this kernel lets no process read another")


@pytest.mark.parametrize("shell", SHELLS, ids=" ".join)
@pytest.mark.parametrize("spy", [False, pytest.param(True, marks=needs_py_spy)], ids=["listener", "py-spy"])
def test_a_stack_has_no_values_and_the_program_goes_on(start, take, spy, shell):
    program = start(WAITS, listener="0" if spy else "1")
    [process] = take(spy, rounds=2, shell=shell)
    assert process.position.where == "load_shard (train.py:3)" and len(process.main_threads) == 2
    assert "swordfish" not in take.output and program.finish() == ("on\n", 0)


@pytest.mark.parametrize("how", [{"before": "PYTHONPATH=."}, {"options": "-I"}, {"listener": "0"}], ids=str)
def test_a_process_without_the_listener_gets_no_signal_and_is_left_to_py_spy(start, take, how):
    program = start(f"import signal\nsignal.signal(signal.SIGURG, lambda *_: print('hit'))\n{WAITS}", **how)
    [process] = take()
    assert not process.stack and py_spy.is_wanted(take.output)
    assert not can_spy() or take(spy=True)[0].position.function == "load_shard"
    assert program.finish() == ("on\n", 0)


def test_compiled_code_that_keeps_the_interpreters_lock_is_read_too(start, take):
    program = start(
        "import ctypes\ndef stuck():\n    ctypes.PyDLL(None).getchar()\nprint('up', flush=True)\nstuck()"
    )
    assert [each.position.where for each in (*take(), *take())] == ["stuck (train.py:3)"] * 2
    assert program.finish() == ("", 0)


def test_forked_workers_are_helpers_and_other_threads_are_read(start, take):
    start(
        "import multiprocessing, threading, time\n"
        "def work():\n    print('up', flush=True)\n    time.sleep(60)\n"
        "threading.Thread(target=time.sleep, args=[60]).start()\n"
        "multiprocessing.get_context('fork').Process(target=work).start()\n"
        "input()"
    )
    program, helper = sorted(take(), key=lambda each: each.part, reverse=True)
    assert (program.part, helper.part, helper.position.function) == ("program", "helper", "work")
    assert (len(program.rounds[0]), len(helper.rounds[0])) == (2, 1)


def test_a_file_that_takes_the_listeners_number_is_never_written_to(start, take, tmp_path):
    program = start(f"import os\nos.closerange(3, 99)\nown = [open('data', 'a') for _ in range(5)]\n{WAITS}")
    [process] = take()
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        os.kill(int(task.name), signal.SIGURG)
    assert program.finish() == ("on\n", 0) and (tmp_path / "data").read_text() == ""


def test_the_listener_takes_no_signal_that_the_program_waits_for(start, take):
    lines = "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [15])\nprint('up', flush=True)\ninput()"
    program = start(f"{lines}\nprint(signal.sigwait([15]).name)")
    os.kill(take()[0].pid, signal.SIGTERM)
    assert program.finish() == ("SIGTERM\n", 0)


@pytest.mark.parametrize(
    "before", ["", "PYTHONPATH=$PYTHONPATH:/lib", "PYTHONPATH=own:$PYTHONPATH", "cd . &&"]
)
@pytest.mark.parametrize("variables", [{}, {"PYTHONPATH": "site"}], ids=["empty", "set"])
def test_python_is_as_it_would_be_without_the_listener(start, tmp_path, before, variables):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MARK = 'mine'")
    shown = "sys.path, getattr(sys.modules.get('sitecustomize'), 'MARK', 0), threading.active_count()"
    program = f"import sys, threading\nprint('up', flush=True)\ninput()\nprint({shown})"
    without, with_listener = (start(program, each, before, **variables).finish() for each in "01")
    assert with_listener == without and without[1] == 0
