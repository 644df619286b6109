"""The wrapper's relay, which stands between a command and its log."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import jobs
from jobs.logs.collector.kubelet import SOFT_BREAK

HELLO = b"[trainshed] pod is starting.\n"


def start(folder, command, stdout):
    env = {"PATH": os.environ["PATH"], "KUBERNETES_POD_NAME": "pod", "LANG": "xx_XX.UTF-8"}
    env |= {"TRAINSHED_CONTROL": str(folder), "TRAINSHED_STATE": str(folder)}
    argv = ["sh", Path(jobs.__file__).with_name("wrapper.sh"), command]
    return subprocess.Popen(argv, env=env, cwd=folder, stdout=stdout, start_new_session=True)


@pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")
def test_a_progress_bars_frame_is_passed_on_before_its_newline(tmp_path):
    command = r"printf 'a\r\n\r10%%'; until [ -e go ]; do sleep 0.05; done; printf '\r100%%\n\377\0'"
    with start(tmp_path, command, subprocess.PIPE) as process:
        early = [process.stdout.readline() for _ in range(3)]
        (tmp_path / "go").touch()
        rest = process.stdout.read()

    assert early == [HELLO, b"a\r\n", b"\r10%" + SOFT_BREAK]
    assert rest == b"\r100%\n\xff\0"


def test_writing_to_dev_stderr_does_not_empty_a_local_log(tmp_path):
    with (tmp_path / "output").open("ab") as output:
        start(tmp_path, "echo one; echo two >/dev/stderr; echo three", output).wait()

    assert (tmp_path / "output").read_bytes() == HELLO + b"one\ntwo\nthree\n"
