"""The collector on real jobs of the local pool, and on a disk that fills."""

import asyncio
import errno
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync
from django.db import connection, transaction
from django.utils import timezone

from jobs.lifecycle.drivers.local import instance_dir
from jobs.logs import retention
from jobs.logs.store import Log, Source, attempt_dir, job_dir, segment
from jobs.models import Instance, Job
from jobs.planning.plan import new_job_id
from jobs.watcher.collector import Collector, collector, open_logs, process, queries
from jobs.watcher.collector.splitter import GAP_NOTE
from pools.bootstrap import ensure_local_pool
from tests.factories import api_client
from tests.jobs.logs.helpers import all_shards, make_job, open_log, put, stored, writer_of
from tests.pools.factories import make_pool

HELLO = b"[trainshed] It is starting.\n"


async def follow_file(folder, job_id, output):
    (folder / "output").write_bytes(output)
    async with open_log(job_id) as log:
        await process.follow_process(folder, log, 0)
    return attempt_dir(job_id, 1)


async def test_a_file_is_stored_byte_for_byte_however_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "READ_BYTES", 5)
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


@async_to_sync
async def collect(job):
    collecting = asyncio.create_task(Collector(all_shards()).run())
    async with asyncio.timeout(30):
        while not await Instance.objects.filter(attempt__job=job, logs_drained=True).aexists():
            assert not collecting.done(), collecting.exception()
            await asyncio.sleep(0.02)
    collecting.cancel()
    with suppress(asyncio.CancelledError):
        await collecting


def ended_job(output=None, **instance_fields):
    job = make_job(**{"started_at": timezone.now()} | instance_fields)
    ensure_local_pool()
    Instance.objects.filter(attempt__job=job).update(state="failed")
    if output:
        instance_dir(job.id, 1, 0).mkdir(parents=True)
        (instance_dir(job.id, 1, 0) / "output").write_bytes(output)
    return job


@pytest.mark.parametrize(
    ("seen", "expected"),
    [({}, GAP_NOTE), ({"started_at": None, "exit_code": 1}, GAP_NOTE), ({"started_at": None}, b"")],
    ids=["started", "only its exit was seen", "never started"],
)
def test_output_that_was_removed_unread_is_marked(transactional_db, seen, expected):
    collect(job := ended_job(**seen))

    assert stored(attempt_dir(job.id, 1)) == expected


def test_an_instance_may_be_deleted_only_once_its_log_is_on_the_disk(transactional_db, monkeypatch):
    job, refused, synced = ended_job(HELLO + b"last\n"), [], set()

    def fail_at_first(file):
        if len(refused) < 3:
            refused.append(file)
            raise OSError(errno.EIO, "Input/output error")
        synced.add(Path(f"/proc/self/fd/{file}").resolve())

    monkeypatch.setattr(os, "fsync", fail_at_first)
    monkeypatch.setattr(collector, "SWEEP_SECONDS", 0.2)
    collect(job)

    directory = attempt_dir(job.id, 1).resolve()
    assert stored(directory) == b"last\n"
    assert {*directory.glob("0*"), directory, directory.parent} <= synced


@pytest.mark.skipif(connection.vendor != "postgresql", reason="needs row locks")
def test_recording_a_log_does_not_deadlock_with_the_reconciler(transactional_db, eventually):
    job = ended_job()
    instance = job.latest_attempt.instances.get()

    def record():
        with closing(connection):
            queries.record_collected({queries.InstanceKey(job.id, 1, instance.name): instance.pk})

    def somebody_waits():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()

    with ThreadPoolExecutor() as threads, transaction.atomic():
        Job.objects.select_for_update().get(pk=job.pk)
        recording = threads.submit(record)
        eventually(somebody_waits)
        instance.save(update_fields=["state"])
    recording.result()

    assert job.latest_attempt.instances.get().logs_drained


def test_a_pool_that_cannot_be_read_keeps_no_other_log_from_being_stored(transactional_db, monkeypatch):
    monkeypatch.setattr(collector, "SWEEP_SECONDS", 0.05)
    make_job(pool=make_pool("broken").name, started_at=timezone.now())
    job = ended_job(HELLO + b"kept\n")
    with connection.cursor() as cursor:
        cursor.execute("UPDATE pools_pool SET kubeconfig = 'torn' WHERE name = 'broken'")
    collect(job)

    assert stored(attempt_dir(job.id, 1)) == b"kept\n"


async def test_a_full_disk_holds_the_reader_back_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(open_logs, "RETRY_SECONDS", 0)
    printed, pwrite, refused = b"".join(b"line %d\n" % step for step in range(400_000)), os.pwrite, []

    def full_for_a_while(file, data, offset):
        if len(refused) < 20:
            refused.append(len(data))
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(file, data, offset)

    monkeypatch.setattr(segment.os, "pwrite", full_for_a_while)
    async with asyncio.timeout(120):
        assert stored(await follow_file(tmp_path, new_job_id(), HELLO + printed)) == printed
    assert max(refused) <= open_logs.MAX_WAITING_BYTES + process.READ_BYTES < len(printed)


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


@pytest.mark.django_db
def test_a_log_that_cannot_be_removed_keeps_no_other(monkeypatch):
    tried = []
    for job_id in (job_ids := {new_job_id(), new_job_id()}):
        job_dir(job_id).mkdir(parents=True)
    monkeypatch.setattr(retention, "remove", lambda job_id: (tried.append(job_id), 1 / 0))
    retention.remove_expired()

    assert job_ids <= set(tried)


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
    column = max((console.data_dir / "logs" / job_id / "1").glob("*.kinds"))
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
