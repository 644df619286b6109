import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from jobs.runtime.mpi import agent

KEY, WORKER, HOST = "k" * 64, "run-worker-0", "127.0.0.1"
PROGRAM = [sys.executable, "-I", "-S", agent.__file__]


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def serve(port, key=KEY):
    """Starts it from a shell, as a worker does, with a variable that only the shell has."""
    argv = ["sh", "-c", '(unset OWN; exec "$@"); exit', "sh", *PROGRAM, "serve", WORKER, HOST, str(port)]
    return subprocess.run(
        argv, env={"TRAINSHED_JOB_KEY": key, "OWN": "a=b c"}, capture_output=True, text=True
    )


@contextmanager
def serving(port):
    assert serve(port).returncode == 0
    try:
        yield port
    finally:
        os.kill(int(call(port, "echo $PPID").stdout), signal.SIGKILL)


def start_call(port, command, key=KEY, name=WORKER, seconds=0):
    argv = [*PROGRAM, "call", name, HOST, str(port), str(seconds), command]
    return subprocess.Popen(
        argv, env={"TRAINSHED_JOB_KEY": key}, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def call(*arguments, **options):
    process = start_call(*arguments, **options)
    output, errors = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors.decode())


@pytest.fixture
def port():
    with serving(free_port()) as number:
        yield number


def test_output_and_exit_code_are_the_commands_and_its_variables_the_workers(port):
    result = call(port, """echo "$OWN" 图; printf '\\377' >&2; head -c 1000000 /dev/zero; exit 7""")
    assert (result.returncode, result.stdout) == (7, "a=b c 图\n".encode() + b"\xff" + bytes(1_000_000))
    assert call(port, "kill -TERM $$").returncode == 143


def test_a_command_that_runs_on_holds_up_no_other(port, tmp_path):
    waiting = start_call(port, f"echo up; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo went")
    assert waiting.stdout.readline() == b"up\n"
    call(port, f"touch {tmp_path}/go")
    assert waiting.communicate()[0] == b"went\n"


@pytest.mark.parametrize("wrong", [{"key": "another job's"}, {"name": "run-worker-1"}])
def test_it_runs_nothing_for_another_key_or_another_worker(port, tmp_path, wrong):
    result = call(port, f"touch {tmp_path}/ran", **wrong)
    assert result.returncode == 255
    assert "does not accept this job's key" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_signature_is_good_for_one_command_once(port, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINSHED_JOB_KEY", KEY)
    command = f"echo ran >>{tmp_path}/runs".encode()

    def exchange(signature_for, sent):
        with socket.create_connection((HOST, port)) as connection, connection.makefile("rb") as stream:
            signature = signature_for(agent.receive(stream, agent.CHALLENGE)[1])
            agent.send(connection, agent.SIGNATURE, signature)
            agent.send(connection, agent.COMMAND, sent)
            return signature, bool(stream.read())

    def signed(challenge):
        return agent.sign(challenge, WORKER, command)

    used, accepted = exchange(signed, command)
    assert accepted
    assert not exchange(lambda _challenge: used, command)[1]
    assert not exchange(signed, command + b" #")[1]
    assert Path(tmp_path, "runs").read_text() == "ran\n"


def test_a_stray_request_disturbs_nothing(port):
    with socket.create_connection((HOST, port)) as silent, socket.create_connection((HOST, port)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert call(port, "echo fine").stdout == b"fine\n"
        assert silent.recv(1)


def test_the_launcher_waits_for_a_worker_that_listens_late():
    port = free_port()
    early = start_call(port, "echo reached", seconds=600)
    with pytest.raises(subprocess.TimeoutExpired):
        early.wait(1)
    with serving(port):
        assert early.communicate()[0] == b"reached\n"


def test_it_says_whom_it_cannot_reach_and_why():
    port = free_port()
    assert f"cannot reach {WORKER} at {HOST}, port {port}: Connection refused" in call(port, ":").stderr
    with socket.create_server((HOST, port)) as other:

        def greet():
            with other.accept()[0] as connection:
                connection.sendall(b"SSH-2.0-OpenSSH\r\n")

        threading.Thread(target=greet).start()
        assert "another program answers there" in call(port, ":").stderr


def test_a_worker_fails_if_its_port_is_taken_or_it_has_no_key(port):
    taken, keyless = serve(port), serve(free_port(), key="")
    assert taken.returncode and "Address already in use" in taken.stderr
    assert keyless.returncode and "TRAINSHED_JOB_KEY is empty" in keyless.stderr
