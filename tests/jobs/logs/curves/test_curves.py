import pytest

from jobs.logs.curves import tracker
from jobs.logs.curves.series import MAX_POINTS
from jobs.logs.curves.tracker import MAX_RANKS
from jobs.logs.store import Source
from jobs.logs.store.cap import enforce_cap
from jobs.logs.store.layout import save_json
from jobs.watcher.collector.maintenance import trim_log
from tests.jobs.logs.curves.helpers import ask, curves, job_that_printed, points, recorded
from tests.jobs.logs.helpers import add_attempt, make_job, put, stored, writer_of

pytestmark = pytest.mark.django_db


def test_the_lowest_ranks_that_report_are_kept():
    writer = writer_of(job := make_job())
    put(writer, "loss=9\n", rank=0, source=Source.FETCH)
    for rank in (1023, 9, 7, 10, 8, 3, 1023, 3):
        put(writer, "loss=1\n", rank)
    series = curves(job)["loss"]["series"]

    assert [each["rank"] for each in series] == [3, 7, 8, 9, 10][:MAX_RANKS]
    assert series[0]["y"] == [1, 1]


def test_curves_grow_with_the_log_and_go_on_over_attempts():
    job = make_job(spec={"curves": ["reward"]})
    put(writer_of(job), "step=1 lr=0.1 loss=3 reward=7 entropy=2\n")
    assert list(curves(job)) == ["loss", "lr", "reward"]

    put(writer_of(job), "step=2 loss=2\n")
    add_attempt(job, 2, "running")
    put(writer_of(job, 2), "step=3 loss=1\n")
    series = [
        {"job": job.id, "attempt": 1, "rank": 0, "x": [1, 2], "y": [3, 2]},
        {"job": job.id, "attempt": 2, "rank": 0, "x": [3], "y": [1]},
    ]
    assert curves(job)["loss"] == {
        "name": "loss",
        "axis": "step",
        "last": 1,
        "series": series,
        "notes": [],
        "source": "log",
        "tag": "",
    }
    assert curves(job, keys="Entropy")["entropy"]["last"] == 2


def test_a_curve_keeps_the_part_that_the_cap_drops(settings):
    settings.LOG_CAP_BYTES = 4000
    job = make_job()
    writer = writer_of(job)
    for step in range(500):
        put(writer, f"step={step} loss={step}\n")
    trim_log(job.id, 1)

    assert b"step=250 " not in stored(writer.directory)
    assert curves(job)["loss"]["series"][0]["y"] == list(range(500))
    assert curves(job, keys="other")["loss"]["series"][0]["y"] == list(range(500))


def steps(numbers, value=lambda step: step % 7):
    return "".join(f"step={step} loss={value(step)}\n" for step in numbers)


def test_a_spike_shows_in_a_long_curve_and_zooming_gives_every_point():
    job = job_that_printed(steps(range(100_000), lambda step: 12 if step == 61_234 else 2))
    trim_log(job.id, 1)
    curve = curves(job)["loss"]
    assert len(points(curve)) <= MAX_POINTS and curve["notes"] == ["thinned"]
    assert {(0, 2), (61_234, 12), (99_999, 2)} <= set(points(curve))

    for start, stop in ((61_000, 62_000), (0, 3), (99_990, 99_999)):
        curve = curves(job, name="loss", start=start, stop=stop)["loss"]
        assert points(curve) == [(step, 12 if step == 61_234 else 2) for step in range(start, stop + 1)]
        assert curve["notes"] == []


def test_zooming_where_the_cap_dropped_lines_gives_the_kept_points(settings, monkeypatch):
    settings.LOG_CAP_BYTES = 100_000
    monkeypatch.setattr(tracker, "STEP_LINES", 200)
    monkeypatch.setattr(tracker, "LINES_BETWEEN_CHECKPOINTS", 200)
    writer = writer_of(job := make_job())
    for first in range(0, 10_000, 100):
        put(writer, steps(range(first, first + 100)))
    while trim_log(job.id, 1).behind:
        pass
    found = points(curves(job, name="loss", start=0)["loss"])

    assert b"step=5000 " not in stored(writer.directory)
    assert all(y == x % 7 for x, y in found) and any(4900 < x < 5100 for x, _y in found)
    assert [x for x, _y in found[:100] + found[-1000:]] == [*range(100), *range(9000, 10_000)]


@pytest.mark.parametrize(
    ("first", "second", "start"),
    [
        (recorded("trainer-first"), recorded("trainer-resumed"), 12),
        ("{'loss': 2, 'epoch': 0.01}\n" * 3, "{'loss': 1, 'epoch': 0.02}\n" * 2, 4),
        ("Epoch: [0][5/10] Loss 2\nEpoch: [1][5/10] Loss 1\n", "Epoch: [2][5/10] Loss 1\n", 25),
    ],
    ids=["bar", "rounded epochs", "steps within epochs"],
)
def test_a_resumed_attempt_continues_the_first(first, second, start):
    job = job_that_printed(first)
    add_attempt(job, 2, "running")
    put(writer_of(job, 2), second)

    assert curves(job)["loss"]["series"][1]["x"][0] == start


def test_every_attempt_can_be_reached():
    job = job_that_printed(steps([1]))
    for number in range(2, 41):
        add_attempt(job, number, "running")
        put(writer_of(job, number), steps([number]))

    assert [each["attempt"] for each in curves(job)["loss"]["series"]] == list(range(9, 41))
    assert [each["attempt"] for each in ask(job).json()["attempts"]] == list(range(1, 41))
    assert points(curves(job, attempt=1)["loss"]) == [(1, 1)]


def test_a_continued_job_shows_its_predecessors_but_not_its_successors():
    first = job_that_printed(steps([1]))
    second, third = (
        job_that_printed(steps([step]), owner=first.owner, spec={"continues": first.id}) for step in (2, 3)
    )

    def drawn(job, parameters=None):
        return [(each["job"], each["x"]) for each in curves(job, **parameters or {})["loss"]["series"]]

    assert drawn(third) == [(first.id, [1]), (second.id, [2]), (third.id, [3])]
    assert drawn(second) == drawn(third)[:2]
    assert drawn(third, {"job": first.id}) == drawn(first)


@pytest.mark.parametrize(
    "query", [{"attempt": 2}, {"start": 1}, {"name": "loss", "start": 2, "stop": 1}, {"start": "nan"}]
)
def test_a_query_that_makes_no_sense_is_refused(query):
    assert ask(job_that_printed("loss=1\n"), **query).status_code == 400


@pytest.mark.parametrize("capped", [False, True])
def test_the_first_releases_curves_are_read_again_unless_lines_are_gone(settings, capped):
    settings.LOG_CAP_BYTES = 4000
    writer = writer_of(job := make_job())
    for step in range(1, 501):
        put(writer, steps([step], lambda step: step))
    ends = list(range(2, 501, 2))
    means = [step - 0.5 for step in ends]
    series = {"axis": "step", "last": 500, "span": 2, "counts": ends, "positions": ends, "values": means}
    save_json(writer.directory / "curves.json", {"keys": [], "cursor": 500, "ranks": {0: {"loss": series}}})
    if capped:
        enforce_cap(writer.directory.parent, 4000)
    put(writer, "step=501 loss=501\n")
    trim_log(job.id, 1)
    curve = curves(job)["loss"]

    assert curve["series"][0]["y"] == ([*means, 501] if capped else list(range(1, 502)))
    assert ("averaged" in curve["notes"]) == capped
