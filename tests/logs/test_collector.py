"""The collector on real jobs of the local pool, and on a disk that fills."""

import asyncio
import errno
import os
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from jobs.logs import retention
from jobs.logs.collector import desk, followers
from jobs.logs.collector.splitter import GAP_NOTE
from jobs.logs.store import Log, Source, attempt_dir, job_dir, segment
from jobs.models import Job
from jobs.plan import new_job_id
from tests.factories import api_client
from tests.logs.helpers import make_job, put, stored, writer_of

HELLO = b"[trainshed] It is starting.\n"


async def follow_file(folder, job_id, output):
    if output is not None:
        (folder / "output").write_bytes(output)
    follower = followers.ProcessFollower(folder, known_to_have_run=True)
    follower.leave()
    async with desk.Desk(Mock()).open(job_id, 1) as log:
        await follower.follow(log, 0)
    return attempt_dir(job_id, 1)


async def test_a_file_is_stored_byte_for_byte_however_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(followers, "READ_BYTES", 5)
    job_id, printed = new_job_id(), "损失\r\n10%\r50%\r100%\n".encode() + b"caf\xe9\0\nno newline"
    output = b"Cloning\n" + HELLO + printed
    await follow_file(tmp_path, job_id, output[:-5])
    directory = await follow_file(tmp_path, job_id, output)

    assert stored(directory) == printed
    assert [line.source for line in Log(directory).lines(stop=3)] == [
        Source.FETCH,
        Source.TRAINSHED,
        Source.PROGRAM,
    ]


async def test_a_local_instances_file_gives_back_the_room_of_what_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(followers, "TRIM_BYTES", 100_000)
    job_id, printed = new_job_id(), b"".join(b"line %0100d\n" % step for step in range(20_000))
    await follow_file(tmp_path, job_id, HELLO + printed)
    with (tmp_path / "output").open("ab") as output:
        output.write(b"more\n")

    assert stored(await follow_file(tmp_path, job_id, None)) == printed + b"more\n"
    assert (tmp_path / "output").stat().st_blocks * 512 < len(printed) / 10


async def test_output_that_was_removed_unread_is_marked(tmp_path):
    assert stored(await follow_file(tmp_path, new_job_id(), None)) == GAP_NOTE


async def test_a_full_disk_holds_the_reader_back_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(desk, "RETRY_SECONDS", 0)
    printed, pwrite, refused = b"".join(b"line %d\n" % step for step in range(400_000)), os.pwrite, []

    def full_for_a_while(file, data, offset):
        if len(refused) < 20:
            refused.append(len(data))
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(file, data, offset)

    monkeypatch.setattr(segment.os, "pwrite", full_for_a_while)
    async with asyncio.timeout(120):
        assert stored(await follow_file(tmp_path, new_job_id(), HELLO + printed)) == printed
    assert max(refused) <= desk.MAX_WAITING_BYTES + followers.READ_BYTES < len(printed)


@pytest.mark.django_db
def test_logs_go_when_the_retention_period_is_over(settings):
    settings.LOG_RETENTION_DAYS = 7
    running, recent, old, deleted = jobs = [make_job(state=state) for state in ("running", *["failed"] * 3)]
    for job, days in ((recent, 6), (old, 8)):
        Job.objects.filter(pk=job.pk).update(finished_at=timezone.now() - timedelta(days=days))
    for job in jobs:
        put(writer_of(job), "a line\n")
    Job.objects.filter(pk=deleted.pk).delete()
    retention.remove_expired()

    assert [job for job in jobs if job_dir(job.id).exists()] == [running, recent]
    assert api_client(old.owner).get(f"/api/v1/jobs/{old.id}/logs/summary/").json()["expired"]


def test_a_killed_watcher_and_a_broken_log_disk_lose_no_line_and_fail_no_job(
    start_console, eventually, tmp_path
):
    console = start_console()
    command = f"""
        n=0; until [ -e {tmp_path}/enough ]; do n=$((n+1)); echo "$NODE_RANK:$n"; echo same; sleep 0.01; done
        echo $n >{tmp_path}/$NODE_RANK
    """
    tasks = [{"pool": "local", "instances": 2, "command": command}]
    job_id = console.submit({"name": "steady", "kind": "pytorch", "tasks": tasks})
    eventually(lambda: "1:5\n" in console.logs(job_id))
    console.part("watcher").kill()
    stored_before = len(console.logs(job_id))
    eventually(lambda: len(console.logs(job_id)) > stored_before + 100)

    # Every write to /dev/full fails as on a full disk.
    column = next((console.data_dir / "logs" / job_id / "1").glob("*.kinds"))
    os.link(column, tmp_path / "column")
    (tmp_path / "full").symlink_to("/dev/full")
    (tmp_path / "full").replace(column)
    eventually(lambda: "No space left on device" in console.output)
    (tmp_path / "enough").touch()
    console.wait(job_id, "succeeded")
    (tmp_path / "column").replace(column)

    for rank in range(2):
        count = int((tmp_path / str(rank)).read_text())
        assert console.final_logs(job_id, rank=rank) == "".join(
            f"{rank}:{n + 1}\nsame\n" for n in range(count)
        )
