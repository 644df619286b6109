"""The cap on a job's logs, and the reserve on their disk."""

import asyncio
import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync

from jobs.logs import shrinking
from jobs.logs.curves import tracker
from jobs.logs.curves.tracker import Tracker
from jobs.logs.store import Source, attempt_dir, job_dir, peek_end, root
from jobs.logs.store.cap import NOTE, size_of
from jobs.watcher.collector import maintenance
from tests.jobs.logs.helpers import NOON, make_job, open_log, put, stored, writer_of

KB = 1024


@async_to_sync
async def collect(**outputs):
    """Store each job's chunks at once, with real maintenance. Return the largest size that each log had."""
    maintainer, peaks = maintenance.LogMaintenance(bool), dict.fromkeys(outputs, 0)

    async def feed(job_id):
        async with open_log(job_id, maintenance=maintainer) as log:
            for texts in outputs[job_id]:
                log.splitter(0, Source.PROGRAM).add(texts, [NOON] * len(texts))
                await log.wait_until_stored()
                await log.wait_for_room()
                await asyncio.sleep(0)
                peaks[job_id] = max(peaks[job_id], size_of(job_dir(job_id)))

    maintaining = asyncio.create_task(maintainer.run())
    async with asyncio.timeout(120):
        await asyncio.gather(*map(feed, outputs))
    maintaining.cancel()
    with suppress(asyncio.CancelledError):
        await maintaining
    return peaks


def chunks(line, count, size):
    return ([line % step for step in range(first, first + size)] for first in range(0, count, size))


def test_logs_that_outrun_their_curves_keep_to_the_cap_and_lose_no_step(
    transactional_db, settings, monkeypatch
):
    settings.LOG_CAP_BYTES = 256 * KB
    monkeypatch.setattr(maintenance, "CURVE_SECONDS", 0.002)
    monkeypatch.setattr(tracker, "STEP_LINES", 200)
    wide, fast = make_job(), make_job()
    many_keys = b"step=%d " + b" ".join(b"loss_%d=1" % key for key in range(100)) + b"\n"
    peaks = collect(
        **{wide.id: chunks(many_keys, 1000, 5), fast.id: chunks(b"step=%d loss=0.5\n", 60_000, 200)}
    )

    assert max(peaks.values()) < 1.25 * settings.LOG_CAP_BYTES
    assert NOTE in stored(attempt_dir(fast.id, 1))
    curves = Tracker(attempt_dir(fast.id, 1))
    curves.catch_up()
    assert curves.state.ranks[0]["loss"]["step"].count == 60_000


@pytest.mark.django_db
def test_the_cap_holds_though_the_curves_cannot_be_read(settings):
    settings.LOG_CAP_BYTES = 16 * KB
    writer = writer_of(job := make_job(spec={"curves": 7}))
    for _ in range(100):
        put(writer, "x" * KB + "\n")
    maintenance.trim_log(job.id, 1)

    assert size_of(job_dir(job.id)) < 17 * KB


@pytest.fixture
def disk(settings, tmp_path, monkeypatch):
    """A disk that holds only the logs, with a reserve of 100 KB."""
    settings.DATA_DIR, settings.DISK_RESERVE_BYTES, settings.LOG_CAP_BYTES = tmp_path, 100 * KB, 2**30
    monkeypatch.setattr("jobs.logs.store.writer.SEGMENT_BYTES", 16 * KB)
    disk = SimpleNamespace(total=2048 * KB, least_free=2048 * KB)

    def usage(_path):
        free = disk.total - sum(map(size_of, root().glob("*/")))
        disk.least_free = min(disk.least_free, free)
        return SimpleNamespace(total=2048 * KB, free=free)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return disk


def test_logs_leave_the_reserve_free_and_say_what_they_dropped(transactional_db, disk, client, monkeypatch):
    monkeypatch.setattr("jobs.watcher.collector.open_logs.RETRY_SECONDS", 0.01)
    monkeypatch.setattr(maintenance, "TRIM_SECONDS", 0.01)
    small, large, line = make_job(), make_job(), b"%06d " + b"x" * 200 + b"\n"
    collect(**{small.id: chunks(line, 500, 50), large.id: chunks(line, 15_000, 50)})

    assert disk.least_free > 95 * KB
    assert stored(attempt_dir(small.id, 1)).count(b"x\n") == 500
    head, tail = stored(attempt_dir(large.id, 1)).split(shrinking.NOTE)
    assert head.startswith(line % 0) and tail.endswith(line % 14_999)
    client.force_login(small.owner)
    assert "disk was nearly full" in client.get("/health-banner/").text


@pytest.mark.django_db
def test_a_disk_that_something_else_filled_leaves_each_log_its_first_and_last_lines(disk):
    writer = writer_of(make_job())
    for step in range(100):
        put(writer, f"{step} {'x' * KB}\n")
    disk.total = 0
    shrinking.shrink_logs(peek_end)

    head, tail = stored(writer.directory).split(shrinking.NOTE)
    assert head.startswith(b"0 x") and b"\n99 x" in tail
