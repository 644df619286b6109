"""A local instance's output on its way from the wrapper, through the spool's files, into the log."""

import asyncio
import os
import shutil
import signal
from contextlib import suppress

import pytest

from jobs.logs.store import attempt_dir
from jobs.planning.plan import new_job_id
from jobs.planning.render.process import spool_command
from jobs.runtime.spool import FILE_BYTES, WAITING, file_starts
from jobs.watcher.collector import process
from jobs.watcher.collector.splitter import GAP_NOTE
from tests.jobs.logs.helpers import open_log, stored
from tests.jobs.runtime.test_relay import HELLO, start

FLOOD = "seq -f %0999.0f 20000"  # Five files.
FLOODED = b"".join(b"%0999d\n" % (n + 1) for n in range(20_000))
MORE_THAN_THE_DISK = 2**60


@pytest.fixture
def run(tmp_path):
    started = []

    def run(command, reserve=0):
        with (tmp_path / "output").open("ab") as output:
            started.append(start(tmp_path, command, output, TRAINSHED_SPOOL=spool_command(tmp_path, reserve)))
        return started[-1]

    yield run
    for wrapper in started:
        with suppress(ProcessLookupError):
            os.killpg(wrapper.pid, signal.SIGKILL)
        wrapper.wait()


async def collect(folder, job_id=None):
    async with asyncio.timeout(120), open_log(job_id or new_job_id()) as log:
        await process.follow_process(folder, log, 0)
    return stored(log.directory)


def test_writing_to_dev_stderr_does_not_empty_the_output(run, tmp_path):
    run("echo one; echo two >/dev/stderr; echo three").wait()

    assert (tmp_path / "output").read_bytes() == HELLO + b"one\ntwo\nthree\n"


async def test_a_program_runs_on_without_a_collector_and_its_files_go_once_stored(run, tmp_path):
    assert run(FLOOD).wait() == 0
    assert len(file_starts(tmp_path)) == 5

    job_id = new_job_id()
    assert await collect(tmp_path, job_id) == FLOODED
    assert len(file_starts(tmp_path)) <= 2
    assert await collect(tmp_path, job_id) == FLOODED


async def test_something_left_running_holds_up_neither_the_exit_nor_the_last_line(run, tmp_path):
    assert run("sleep 600 & seq 20000; printf end").wait() == 0

    assert (await collect(tmp_path)).endswith(b"\n20000\nend")


async def test_on_a_nearly_full_disk_a_program_waits_for_the_collector(
    run, tmp_path, eventually, monkeypatch
):
    wrapper = run(FLOOD, MORE_THAN_THE_DISK)
    eventually((tmp_path / WAITING).exists)
    assert sum(path.stat().st_size for path in tmp_path.glob("output*")) < 2.1 * FILE_BYTES
    monkeypatch.setattr(process, "is_running", lambda _folder: wrapper.poll() is None)

    assert await collect(tmp_path) == FLOODED
    assert wrapper.returncode == 0


async def test_a_program_that_is_killed_while_it_waits_for_room_leaves_a_note(run, tmp_path, eventually):
    wrapper = run(FLOOD, MORE_THAN_THE_DISK)
    eventually((tmp_path / WAITING).exists)
    os.killpg(wrapper.pid, signal.SIGKILL)
    wrapper.wait()

    assert (await collect(tmp_path)).endswith(GAP_NOTE)


async def test_a_log_that_was_removed_by_hand_goes_on_after_a_note(run, tmp_path):
    run(FLOOD).wait()
    await collect(tmp_path, job_id := new_job_id())
    shutil.rmtree(attempt_dir(job_id, 1))

    before, after = (await collect(tmp_path, job_id)).split(GAP_NOTE)
    assert not before and after and FLOODED.endswith(after)
    assert await collect(tmp_path, job_id) == GAP_NOTE + after
