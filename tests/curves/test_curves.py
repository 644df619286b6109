import pytest

from jobs.curves.tracker import MAX_RANKS, Tracker
from jobs.logs.collector.upkeep import _tend
from jobs.logs.store import Source, Writer
from tests.factories import api_client
from tests.logs.helpers import add_attempt, make_job, put, stored, writer_of


def curves(job, **parameters):
    reply = api_client(job.owner).get(f"/api/v1/jobs/{job.id}/curves/", parameters).json()
    return curves(job, **parameters) if reply["behind"] else {each["name"]: each for each in reply["curves"]}


def test_the_lowest_ranks_that_report_are_kept(tmp_path):
    writer = Writer(tmp_path)
    put(writer, "loss=9\n", rank=0, source=Source.FETCH)
    for rank in (1023, 9, 7, 10, 8, 3, 1023, 3):
        put(writer, "loss=1\n", rank)
    tracker = Tracker(tmp_path)
    tracker.catch_up()

    assert sorted(tracker.ranks) == [3, 7, 8, 9, 10][:MAX_RANKS]
    assert tracker.ranks[3]["loss"].values == [1, 1]


@pytest.mark.django_db
def test_curves_grow_with_the_log_and_go_on_over_attempts():
    job = make_job(spec={"curves": ["reward"]})
    put(writer_of(job), "step=1 lr=0.1 loss=3 reward=7 entropy=2\n")
    assert list(curves(job)) == ["loss", "lr", "reward"]

    put(writer_of(job), "step=2 loss=2\n")
    add_attempt(job, 2, "running")
    put(writer_of(job, 2), "step=3 loss=1\n")
    series = [
        {"attempt": 1, "rank": 0, "x": [1, 2], "y": [3, 2]},
        {"attempt": 2, "rank": 0, "x": [3], "y": [1]},
    ]
    assert curves(job)["loss"] == {"name": "loss", "axis": "step", "last": 1, "series": series}
    assert curves(job, keys="Entropy")["entropy"]["last"] == 2


@pytest.mark.django_db
def test_a_curve_keeps_the_part_that_the_cap_drops(settings):
    settings.LOG_CAP_BYTES = 4000
    job = make_job()
    writer = writer_of(job)
    for step in range(500):
        put(writer, f"step={step} loss={step}\n")
    _tend(job.id, 1)

    assert b"step=250 " not in stored(writer.directory)
    assert curves(job)["loss"]["series"][0]["y"] == list(range(500))
