import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from jobs.logs import completeness, last_output
from jobs.logs.export import CHUNK_BYTES
from jobs.logs.store import Source
from jobs.models import Attempt, Instance
from jobs.web.api import logs
from tests.factories import api_client, make_user, make_workspace
from tests.jobs.logs.helpers import NOON, SECOND, add_attempt, make_job, put, writer_of

pytestmark = pytest.mark.django_db


@pytest.fixture
def job():
    job = make_job(instances=3)
    writer = writer_of(job)
    put(writer, "Cloning\n", source=Source.FETCH)
    put(writer, "[trainshed] Starting.\n", source=Source.TRAINSHED)
    for rank in range(3):
        put(writer, f"hello from {rank}\n", rank, time=NOON + rank * SECOND)
    return job


def get(job, route="", user=None, **parameters):
    return api_client(user or job.owner).get(f"/api/v1/jobs/{job.id}/logs/{route}", parameters)


@async_to_sync
async def chunks(response):
    return [chunk async for chunk in response.streaming_content]


def text(job, **parameters):
    return b"".join(chunks(get(job, **parameters))).decode()


def test_the_log_is_the_programs_output_alone(job):
    assert text(job) == "hello from 0\nhello from 1\nhello from 2\n"
    assert text(job, rank=1) == "hello from 1\n"
    assert text(job, role="Worker", tail=1, prefix="true") == "[rank 2] hello from 2\n"
    assert text(job, pool="elsewhere") == text(job, tail=0) == ""
    assert text(job, sources="fetch, Trainshed") == "Cloning\n[trainshed] Starting.\n"


@pytest.mark.parametrize("ranks", ["0,2", " 0 2 ", "０，２", "2-2;0 - 0,"])
def test_ranks_are_read_as_people_type_them(job, ranks):
    assert text(job, rank=ranks) == "hello from 0\nhello from 2\n"


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("rank", "3", "no rank 3"),
        ("rank", "0-999999999", "no rank 999999999"),
        ("rank", "-1", "numbers or ranges"),
        ("attempt", "2", "no attempt 2"),
        ("sources", "stderr", "program, trainshed and fetch"),
        ("cursor", "../1.0", "Log-Cursor"),
    ],
)
def test_a_bad_parameter_is_named(job, field, value, words):
    response = get(job, **{field: value})

    [error] = response.json()["errors"]
    assert (response.status_code, error["field"]) == (400, field)
    assert words in error["message"]


@pytest.mark.parametrize("route", ["", "lines/", "search/", "summary/"])
def test_an_outsider_finds_no_log(job, route):
    assert get(job, route, make_user("outsider", make_workspace("other")), q="hello").status_code == 404


def test_a_download_is_streamed_by_an_async_iterator_in_small_chunks(job):
    put(writer_of(job), ("x" * 99 + "\n") * 20_000)
    response = get(job, download="true")

    assert response.is_async
    assert response["Content-Disposition"] == f'attachment; filename="{job.id}-attempt-1.log"'
    sizes = [len(chunk) for chunk in chunks(response)]
    assert sum(sizes) > 2_000_000
    assert max(sizes) <= 2 * CHUNK_BYTES


def test_a_cursor_follows_the_log_through_a_retry_to_its_end(job):
    def follow(cursor):
        response = get(job, cursor=cursor)
        return b"".join(chunks(response)), response["Log-Cursor"], response["Log-Complete"]

    cursor = get(job)["Log-Cursor"]
    put(writer_of(job), "crash\n")
    Attempt.objects.update(state="failed")
    add_attempt(job, 2, "succeeded", logs_drained=True)
    put(writer_of(job, 2), "again\n")

    assert follow(cursor) == (b"crash\n", "2.0", "false")
    assert follow("2.0") == (b"again\n", "2.1", "true")
    assert text(job) == "again\n"
    assert text(job, attempt=1, tail=1) == "crash\n"


def test_a_finished_jobs_log_is_incomplete_until_it_is_drained(monkeypatch):
    monkeypatch.setattr(logs, "WAIT_FOR_DRAIN_SECONDS", 0)
    job = make_job(state="succeeded", started_at=timezone.now())

    assert get(job)["Log-Complete"] == "false"
    Instance.objects.update(state="succeeded", alive=True)  # Retained, and quiet.
    assert get(job)["Log-Complete"] == "true"


def test_a_reader_that_waits_gets_the_next_line_that_passes_its_filter(job, monkeypatch):
    cursor, arrivals = get(job)["Log-Cursor"], [("other\n", 0), ("wanted\n", 1)]
    monkeypatch.setattr(completeness.time, "sleep", lambda _: put(writer_of(job), *arrivals.pop(0)))

    assert text(job, rank=1, cursor=cursor, wait=60) == "wanted\n"


def test_pages_and_matches_carry_rank_time_and_source(job):
    put(writer_of(job), b"caf\xe9 \0\n", rank=1)

    page = get(job, "lines/", limit=1).json()
    line = {"number": 5, "time": NOON // 10**6, "rank": 1, "source": "program", "text": "caf\ufffd \0\n"}
    assert page == {"lines": [line], "start": 5, "stop": 6, "end": 6}
    assert [line["source"] for line in get(job, "lines/", before=2).json()["lines"]] == ["fetch", "trainshed"]
    matches = get(job, "search/", q="HELLO", limit=2).json()
    assert ([line["rank"] for line in matches["lines"]], matches["next"]) == ([0, 1], 4)
    assert get(job, "search/", q="HELLO", after=4).json()["next"] is None


def test_last_output_is_each_programs_last_line(job):
    for rank in (0, 3):
        put(writer_of(job), "[trainshed] Hello.\n", rank, Source.TRAINSHED, NOON + 9 * SECOND)
    times = last_output(job.latest_attempt)

    assert {rank: time.isoformat() for rank, time in times.items()} == {
        rank: f"2026-01-01T12:00:0{rank}+00:00" for rank in range(3)
    }
