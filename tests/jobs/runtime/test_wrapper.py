import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from jobs import runtime

WRAPPER = Path(runtime.__file__).with_name("wrapper.sh")
SHELLS = [shell for shell in (["sh"], ["bash", "--posix"], ["busybox", "sh"]) if shutil.which(shell[0])]
SLOW_SAVER = """sh -c 'trap "sleep 0.3; echo saved; exit 0" TERM; echo up; while :; do sleep 0.05; done'"""


@pytest.fixture(params=SHELLS, ids=" ".join)
def start(request, tmp_path):
    started = []

    def run(command, **variables):
        folders = {"TRAINSHED_CONTROL": str(tmp_path), "TRAINSHED_STATE": str(tmp_path)}
        env = {"PATH": os.environ["PATH"], "KUBERNETES_POD_NAME": "pod"} | folders | variables
        argv = [*request.param, str(WRAPPER), command]
        process = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)
        started.append(process)
        assert process.stdout.readline() == "[trainshed] pod is starting.\n"
        return process

    yield run
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()
        process.stdout.close()


def test_output_and_exit_code_are_the_commands(start, tmp_path):
    process = start('echo out; echo err >&2; test -w "$HOME" && test -n "$USER" && exit 7')
    assert (process.communicate()[0], process.returncode) == ("out\nerr\n", 7)
    assert (tmp_path / "exit").read_text() == "7\n"


def test_the_command_waits_at_the_gate_for_the_leaders_address(start, tmp_path):
    process = start('echo "$A $B"', TRAINSHED_GATED="1", TRAINSHED_LEADER_VARIABLES="A B", A="name")
    (tmp_path / "gate").write_text("192.0.2.7")
    assert process.communicate()[0] == "192.0.2.7 192.0.2.7\n"
    joined = subprocess.check_output(["sh", "-c", '. ./env.sh; echo "$A"'], cwd=tmp_path, text=True)
    assert joined == "192.0.2.7\n"


def test_the_consoles_own_word_opens_the_barrier_once_it_is_whole(start, tmp_path):
    (state := tmp_path / "state").mkdir()
    (state / "gate").write_text("192.0.2.")
    variables = {"TRAINSHED_GATED": "0.05", "TRAINSHED_LEADER_VARIABLES": "A", "TRAINSHED_STATE": str(state)}
    process = start('echo "$A"', **variables)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.3)
    (state / "gate").write_text("192.0.2.7\n")
    assert process.communicate()[0] == "192.0.2.7\n"


def test_the_barrier_holds_until_the_addresses_have_arrived_too(start, tmp_path):
    (tmp_path / "addresses.sh").touch()
    (tmp_path / "gate").write_text("192.0.2.7")
    process = start('echo "$PEERS"', TRAINSHED_GATED="0.05")
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    (tmp_path / "new").write_text("export PEERS=192.0.2.8\n")
    (tmp_path / "new").rename(tmp_path / "addresses.sh")
    assert process.communicate()[0] == "192.0.2.8\n"
    script, control = '. ./env.sh; echo "$PEERS"', {"TRAINSHED_CONTROL": str(tmp_path)}
    assert subprocess.check_output(["sh", "-c", script], cwd=tmp_path, env=control) == b"192.0.2.8\n"


def test_a_halt_needs_no_addresses(start, tmp_path):
    (tmp_path / "addresses.sh").touch()
    (tmp_path / "gate").write_text("halt")
    process = start("echo ran", TRAINSHED_GATED="1")
    assert (process.communicate()[0], process.returncode) == ("", 143)


def test_a_stop_at_the_gate_runs_nothing_whichever_step_it_interrupts(start, tmp_path):
    for microseconds in range(0, 3000, 50):
        (tmp_path / "pipe").unlink(missing_ok=True)
        process = start("echo ran", TRAINSHED_GATED="1")
        time.sleep(microseconds / 1e6)
        process.terminate()
        assert process.wait() == 143
        assert process.communicate()[0] == ""


def test_the_wrapper_outlives_a_grandchild_that_saves_on_sigterm(start):
    process = start(f"{SLOW_SAVER}\necho never")
    assert process.stdout.readline() == "up\n"
    process.terminate()
    process.wait()
    os.set_blocking(process.stdout.fileno(), False)
    assert process.stdout.read().endswith("saved\n")


def test_a_halt_ends_the_command_and_keeps_the_container(start, tmp_path, eventually):
    process = start(f"{SLOW_SAVER}\necho never", TRAINSHED_RETAIN_SECONDS="600")
    assert process.stdout.readline() == "up\n"
    (tmp_path / "gate").write_text("halt")
    eventually(lambda: (tmp_path / "exit").exists())
    assert process.poll() is None
    process.terminate()
    assert process.communicate()[0].endswith("saved\n")
    assert process.returncode == 143


def test_a_retained_container_ends_with_its_commands_code(start, tmp_path, eventually):
    process = start("exit 3", TRAINSHED_RETAIN_SECONDS="600")
    eventually(lambda: (tmp_path / "exit").exists())
    assert process.poll() is None
    process.terminate()
    assert process.wait() == 3


@pytest.mark.parametrize(
    ("given", "seen"), [({}, "1 200"), ({"COLUMNS": "90"}, "1 90"), ({"TTY_COMPATIBLE": "0"}, "0")]
)
def test_rich_is_told_to_draw_its_bars_unless_the_job_says_otherwise(start, given, seen):
    process = start("echo `printenv TTY_COMPATIBLE` `printenv COLUMNS`", **given)
    assert process.communicate()[0] == f"{seen}\n"
