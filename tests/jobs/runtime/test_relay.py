"""The wrapper's relay, which stands between a command and its log."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from jobs import runtime
from jobs.watcher.collector.kubelet import SOFT_BREAK, without_filler

HELLO = b"[trainshed] pod is starting.\n"
ON_OLD_CONTAINERD = {"TRAINSHED_FLUSH_AT_EXIT": "1"}
needs_perl = pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")


def start(folder, command, stdout, **variables):
    env = {"PATH": os.environ["PATH"], "KUBERNETES_POD_NAME": "pod", "LANG": "xx_XX.UTF-8"}
    env |= {"TRAINSHED_CONTROL": str(folder), "TRAINSHED_STATE": str(folder)} | variables
    argv = ["/bin/sh", Path(runtime.__file__).with_name("wrapper.sh"), command]
    return subprocess.Popen(argv, env=env, cwd=folder, stdout=stdout, start_new_session=True)


@needs_perl
def test_a_progress_bars_frame_is_passed_on_before_its_newline(tmp_path):
    command = r"printf 'a\r\n\r10%%'; until [ -e go ]; do sleep 0.05; done; printf '\r100%%\n\377\0'"
    with start(tmp_path, command, subprocess.PIPE) as process:
        early = [process.stdout.readline() for _ in range(3)]
        (tmp_path / "go").touch()
        rest = process.stdout.read()

    assert early == [HELLO, b"a\r\n", b"\r10%" + SOFT_BREAK]
    assert rest == b"\r100%\n\xff\0"


def without_perl(folder):
    (folder / "bin").mkdir()
    for name in ("sh", "sleep", "mkdir", "mv", "seq"):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    return {"PATH": str(folder / "bin")}


def read_late_and_only_until_the_exit(process):
    """As containerd 1.6.20 does on a busy node: from a second pipe, which it closes at the exit."""
    taken = b""
    with subprocess.Popen(
        ["dd", "bs=4096", "status=none"], stdin=process.stdout, stdout=subprocess.PIPE
    ) as shim:
        time.sleep(3.5)  # Longer than the wrapper's two fixed waits together.
        while process.poll() is None:
            taken += shim.stdout.raw.read(4096)
            time.sleep(0.005)
        shim.kill()
    return taken


@pytest.mark.parametrize(
    ("perl", "count", "leftover"),
    [
        (False, 20_000, ""),
        pytest.param(True, 30_000, "", marks=needs_perl),
        pytest.param(True, 30_000, "sleep 9 &", marks=needs_perl),
    ],
)
def test_a_pod_ends_only_once_a_slow_runtime_has_its_output(tmp_path, perl, count, leftover):
    variables = ON_OLD_CONTAINERD if perl else ON_OLD_CONTAINERD | without_perl(tmp_path)
    command = f"{leftover} seq {count}; printf 'no newline'; exit 7"
    with start(tmp_path, command, subprocess.PIPE, **variables) as process:
        taken = read_late_and_only_until_the_exit(process)

    lines = [without_filler(line) for line in taken.splitlines(keepends=True)]
    assert list(filter(None, lines)) == [HELLO, *(b"%d\n" % (n + 1) for n in range(count)), b"no newline"]
    assert process.returncode == 7


@needs_perl
def test_a_pod_that_ends_quietly_gets_no_filler(tmp_path):
    with start(tmp_path, "echo done", subprocess.PIPE, **ON_OLD_CONTAINERD) as process:
        assert process.stdout.read() == HELLO + b"done\n"


def test_a_burst_gets_no_filler_where_the_runtime_needs_none(tmp_path):
    with start(tmp_path, "seq 20000", subprocess.PIPE, KUBERNETES_SERVICE_HOST="set") as process:
        assert process.stdout.read() == HELLO + b"".join(b"%d\n" % (n + 1) for n in range(20_000))
