"""Ended logs, packed on the console's disk and moved to its bucket."""

import os
import random
from datetime import timedelta
from io import BytesIO

import pytest
from django.utils import timezone

from jobs.logs import archiving, retention
from jobs.logs.store import EVERYTHING, Log, Selection, Source, Writer, attempt_dir, job_dir, packed
from jobs.logs.store import writer as writer_module
from jobs.logs.store.cap import NOTE, enforce_cap
from jobs.logs.store.segment import LOSS_NOTE
from jobs.models import Job, health
from pools.buckets import Bucket, BucketUnreachable
from portal.log_bucket import LogBucket
from tests.factories import api_client
from tests.jobs.logs.helpers import NOON, make_job, put, stored, writer_of

PRINTED = "".join(f"step={step} loss=0.{step}\n" for step in range(1, 40)) + "ValueError: 损失\n"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(writer_module, "SEGMENT_BYTES", 300)
    monkeypatch.setattr(packed, "FRAME_BYTES", 64)


def fill(directory, seed=0):
    chance, writer = random.Random(seed), Writer(directory)
    for step in range(150):
        text = chance.choice([b"Loss\n", b"\n", b"\0\xff", b"x" * 170 + b"\n", b"a\nb\n"])
        source = chance.choice([Source.PROGRAM, Source.FETCH])
        put(writer, text, chance.choice([0, 1, 4095] if step else [7]), source, NOON + chance.getrandbits(40))
        if chance.random() < 0.1:
            writer = Writer(directory)


def every_reading(log):
    selections = [
        EVERYTHING,
        Selection(frozenset({7})),
        Selection(frozenset({1, 4095}), frozenset({Source.FETCH})),
    ]
    return log.end, [
        (list(log.lines(each)), log.before(90, each, 9), log.after(33, each, 9), log.search(b"loss", each))
        for each in selections
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_packed_log_reads_as_before_even_for_a_reader_that_opened_it_before(tmp_path, seed):
    fill(tmp_path / "1", seed)
    enforce_cap(tmp_path, 6000)
    before = every_reading(opened := Log(tmp_path / "1"))
    archiving.pack_log(tmp_path / "1")

    assert {path.suffix for path in (tmp_path / "1").iterdir()} == {".packed", ".json"}
    assert every_reading(opened) == every_reading(Log(tmp_path / "1")) == before
    assert NOTE in stored(tmp_path / "1")


def test_a_torn_end_keeps_its_note_and_a_late_line_follows_it(tmp_path):
    put(Writer(tmp_path), "one\ntwo\n")
    os.truncate(next(tmp_path.glob("*.text")), 5)
    archiving.pack_log(tmp_path)
    assert stored(tmp_path) == b"one\n" + LOSS_NOTE

    put(Writer(tmp_path), "late\n")
    assert stored(tmp_path) == b"one\n" + LOSS_NOTE + b"late\n"


def test_a_packed_log_can_still_be_cut_for_room(tmp_path):
    fill(tmp_path / "1")
    archiving.pack_log(tmp_path / "1")
    whole = stored(tmp_path / "1", EVERYTHING)
    enforce_cap(tmp_path, 0)

    head, tail = stored(tmp_path / "1", EVERYTHING).split(NOTE)
    assert whole.startswith(head[:-1]) and whole.endswith(tail) and len(head + tail) < len(whole) / 2


class Objects(dict):
    reachable = True

    def call(self, operation, key, Body=b"", **_arguments):
        if not self.reachable:
            raise BucketUnreachable("The storage does not answer.")
        if operation == "put_object":
            self[key] = Body
        return self.pop(key, None) if operation == "delete_object" else {"Body": BytesIO(self[key])}


@pytest.fixture
def objects(monkeypatch, settings):
    settings.LOG_BUCKET = LogBucket("logs/", {"bucket": "b"})
    monkeypatch.setattr(Bucket, "_call", (found := Objects()).call)
    return found


@pytest.fixture
def job(db):
    job = make_job(state="failed", logs_drained=True, started_at=timezone.now(), exit_code=1)
    job.attempts.update(phase="released", finished_at=timezone.now())
    job.latest_attempt.instances.update(state="failed", finished_at=timezone.now())
    Job.objects.update(finished_at=timezone.now(), archive_due_at=timezone.now())
    writer = writer_of(job)
    for line in PRINTED.splitlines(keepends=True):
        put(writer, line)
    return job


def forms(job):
    return {path.suffix for path in attempt_dir(job.id, 1).glob("0*")}


def get(job, path, **query):
    return api_client(job.owner).get(f"/api/v1/jobs/{job.id}/{path}", query)


def text_of(job):
    return "".join(line["text"] for line in get(job, "logs/lines/").json()["lines"])


def later(time_machine):
    time_machine.move_to(timezone.now() + archiving.RETRY + timedelta(seconds=1))
    archiving.archive_due()


def test_a_log_is_not_packed_while_an_instances_lines_may_come(job, time_machine):
    job.latest_attempt.instances.update(logs_drained=False)
    archiving.archive_due()
    assert ".packed" not in forms(job)

    job.latest_attempt.instances.update(logs_drained=True)
    later(time_machine)
    assert (forms(job), text_of(job)) == ({".packed"}, PRINTED)
    assert not archiving.due_jobs().exists()


def test_a_damaged_file_gives_a_message_and_no_wrong_line(job):
    archiving.archive_due()
    path = min(attempt_dir(job.id, 1).glob("*.packed"))
    path.write_bytes(path.read_bytes().replace(b"loss", b"lose", 1))

    reply = get(job, "logs/lines/")
    assert reply.status_code == 503 and "damaged" in reply.json()["errors"][0]["message"]


def test_an_outage_of_the_bucket_loses_nothing_and_is_said(job, objects, client, time_machine):
    objects.reachable = False
    archiving.archive_due()
    assert (forms(job), text_of(job)) == ({".packed"}, PRINTED)
    assert health.holds(health.LOG_BUCKET_FAILS)

    objects.reachable = True
    later(time_machine)
    assert (forms(job), text_of(job)) == ({".moved"}, PRINTED)

    objects.reachable = False
    for path in ("logs/", "logs/lines/", "logs/search/", "diagnosis/"):
        reply = get(job, path, q="loss")
        assert reply.status_code == 503 and "bucket" in reply.json()["errors"][0]["message"]
    assert len(get(job, "curves/").json()["curves"][0]["series"][0]["y"]) == 39
    client.force_login(job.owner)
    assert client.get(f"/jobs/{job.id}/").status_code == 200

    Job.objects.all().delete()
    retention.remove(job.id)
    objects.reachable = True
    retention.remove_expired()
    assert objects == {} and not list(job_dir(job.id).parent.glob(f"{job.id}*"))


def test_logs_from_before_the_bucket_move_into_it(job, s3, settings):
    Job.objects.update(archive_due_at=None)  # As the first release left it.
    retention.remove_expired()
    archiving.archive_due()
    assert forms(job) == {".packed"}

    keys = {"access_key": s3.key, "secret_key": s3.secret}
    settings.LOG_BUCKET = LogBucket("日志 1/", keys | {"bucket": s3.bucket, "endpoint": s3.endpoint})
    retention.remove_expired()
    archiving.archive_due()
    assert (forms(job), text_of(job)) == ({".moved"}, PRINTED)
    assert get(job, "diagnosis/").json()["lines"][-1]["text"] == "ValueError: 损失"
    assert s3.client.list_objects_v2(Bucket=s3.bucket)["KeyCount"] > 1

    retention.remove(job.id)
    assert s3.client.list_objects_v2(Bucket=s3.bucket)["KeyCount"] == 0


def test_a_search_that_is_cut_short_by_time_goes_on_where_it_stopped(job):
    found, after, requests = [], 0, 0
    while after is not None:
        reply = get(job, "logs/search/", q="step=3", seconds=0, after=after).json()
        found, after, requests = found + reply["lines"], reply["next"], requests + 1

    assert found == get(job, "logs/search/", q="step=3").json()["lines"]
    assert len(found) == 11 and requests > 2
