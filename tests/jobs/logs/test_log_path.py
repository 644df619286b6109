"""Copying to a bucket in memory. tests/jobs/watcher/test_cluster.py uses a real one."""

import asyncio

import pytest
from asgiref.sync import sync_to_async
from django.db import connections

from jobs.logs import copying
from jobs.planning.spec import parse
from jobs.submission.resolve import resolve
from jobs.watcher.collector import maintenance
from pools.buckets import Bucket, BucketUnreachable
from pools.models import Storage
from tests.factories import api_client, make_workspace
from tests.jobs.logs.helpers import make_job, put, writer_of
from tests.pools.factories import make_pool


class Memory(dict):
    reachable = True
    writes = 0

    def write(self, key, body, _content_type):
        if not self.reachable:
            raise BucketUnreachable("The storage does not answer.")
        self.writes += 1
        self[key.rpartition("/")[2]] = body


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setattr(Bucket, "write", (memory := Memory()).write)
    return memory


@pytest.fixture
def job(transactional_db):
    workspace = make_workspace()
    storage = Storage.objects.create(pool=make_pool("a", [workspace]), name="b", type="bucket", bucket="b")
    storage.workspaces.add(workspace)
    task = {"pool": "a", "instances": 2, "image": "i", "command": "true", "log_path": "s3://b/logs"}
    spec = {"name": "train", "kind": "pytorch", "tasks": [task]}
    job = make_job(2, pool="a", spec=spec)
    job.attempts.update(resolved=resolve(parse(spec), workspace, job.id).model_dump(mode="json"))
    return job


def test_only_the_last_part_of_a_log_that_grew_is_written_again(job, bucket, monkeypatch):
    monkeypatch.setattr(copying, "PART_BYTES", 10)
    writer, stem = writer_of(job), f"train-{job.id}-1"
    put(writer, "quiet\n", rank=1)
    put(writer, "one\ntwo\nthree\nfour\n")
    assert copying.copy_new_lines(job.id, 1)
    put(writer, "five")
    assert copying.copy_new_lines(job.id, 1)

    assert bucket.writes == 4
    assert bucket == {
        f"{stem}-0.log": b"one\ntwo\nthree\n",
        f"{stem}-0.part0002.log": b"four\nfive",
        f"{stem}-1.log": b"quiet\n",
    }


def test_a_copy_that_was_paused_and_overtaken_leaves_no_file_short(job, bucket, monkeypatch):
    monkeypatch.setattr(copying, "PART_BYTES", 10)
    writer, stem = writer_of(job), f"train-{job.id}-1"

    def write_after_a_takeover(_bucket, *arguments):
        monkeypatch.setattr(Bucket, "write", bucket.write)
        put(writer, "two\nthree\nfour\n")
        assert copying.copy_new_lines(job.id, 1)
        bucket.write(*arguments)

    monkeypatch.setattr(Bucket, "write", write_after_a_takeover)
    put(writer, "one\n")
    assert copying.copy_new_lines(job.id, 1)

    assert bucket == {f"{stem}-0.log": b"one\ntwo\nthree\n", f"{stem}-0.part0002.log": b"four\n"}


async def test_an_outage_delays_the_copy_even_past_a_restart(job, bucket, monkeypatch):
    monkeypatch.setattr(maintenance, "COPY_SECONDS", (0.01, 0.01))
    client = await sync_to_async(lambda: api_client(job.owner))()
    problem = sync_to_async(lambda: client.get(f"/api/v1/jobs/{job.id}/logs/summary/").json()["copy_problem"])
    put(writer_of(job), "the last line\n")
    bucket.reachable = False

    async def run_until(keeper, condition):
        running = asyncio.create_task(keeper.run())
        async with asyncio.timeout(120):
            while not await condition():
                await asyncio.sleep(0.02)
        running.cancel()
        await asyncio.wait([running])

    first = maintenance.LogMaintenance(bool)
    first.log_opened((job.id, 1), is_copied=True)
    first.log_closed((job.id, 1))
    await run_until(first, problem)
    assert await problem() == "The storage does not answer."

    bucket.reachable = True
    await run_until(maintenance.LogMaintenance(bool), sync_to_async(lambda: not copying.unfinished()))
    assert list(bucket.values()) == [b"the last line\n"]
    assert await problem() == ""
    await sync_to_async(connections.close_all)()  # The test client leaves that thread's connection open.
