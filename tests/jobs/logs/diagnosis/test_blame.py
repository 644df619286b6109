from datetime import UTC, datetime

import pytest
from django.template.loader import render_to_string

from jobs.logs.diagnosis import diagnose
from jobs.logs.store import Source
from jobs.models.reasons import because
from jobs.models.why import Why
from tests.factories import api_client
from tests.jobs.logs.diagnosis.logs import PEER_LOST, TOLD_TO_STOP, TORCHRUN_SUMMARY, raised
from tests.jobs.logs.helpers import NOON, SECOND, make_job, put, writer_of

pytestmark = pytest.mark.django_db

TIMEOUT = "[E101 ProcessGroupNCCL.cpp:616] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"


class Failure:
    """A failed attempt. Times are seconds; the survivors are told to stop at 100."""

    def __init__(self, instances):
        self.job = make_job(instances, "failed")
        self.attempt, self.writer = self.job.latest_attempt, writer_of(self.job)
        self.attempt.instances.update(state="stopped", reason_code="halted")
        self.attempt.enter("terminating", self.moment(100))
        self.attempt.save()

    def moment(self, at):
        return datetime.fromtimestamp(NOON / SECOND + at, UTC)

    def prints(self, rank, at, text, **options):
        put(self.writer, text, rank, time=NOON + at * SECOND, **options)

    def ends(self, ranks, at, reason="exit", state="failed", **args):
        args = {"instance": "it", "code": 1} | args
        self.attempt.instances.filter(rank__in=ranks).update(
            exit_code=args["code"],
            state=state,
            finished_at=self.moment(at),
            reason_code=reason,
            reason_args=args,
        )

    def verdict(self):
        found = diagnose(self.attempt)
        return found.instance and found.instance.rank, found.cause.code, found.cause.infrastructure


def test_the_rank_that_raised_is_blamed_though_its_peers_exit_first():
    failure = Failure(4)
    failure.prints(0, 89, PEER_LOST + TORCHRUN_SUMMARY)  # Its node's clock is behind.
    failure.prints(2, 90, raised("ValueError: <b>bad</b> batch"))
    failure.prints(1, 91, PEER_LOST + TORCHRUN_SUMMARY)
    for rank in (2, 3):
        failure.prints(rank, 101, TOLD_TO_STOP)
    failure.ends([0, 1], 95)

    found = diagnose(failure.attempt)
    assert found.sentence == "Rank 2 raised ValueError: <b>bad</b> batch"
    assert (found.instance.rank, found.cause.infrastructure) == (2, False)
    assert [each.ranks for each in found.secondary_errors] == [[0, 1]]
    page = render_to_string("jobs/logs/diagnosis.html", {"job": failure.job})
    assert "&lt;b&gt;bad" in page and "<b>" not in page
    assert f"rank=2&amp;line={found.key_line + 1}" in page
    assert "2 other instances failed too" in page


def test_127_timeouts_are_folded_behind_the_one_fault():
    failure = Failure(128)
    failure.prints(77, 10, raised("RuntimeError: CUDA error: uncorrectable ECC error encountered"))
    for rank in set(range(128)) - {77}:
        failure.prints(rank, 90, "waiting\n" * 300 + TIMEOUT)
    failure.ends(range(128), 95)

    report = api_client(failure.job.owner).get(f"/api/v1/jobs/{failure.job.id}/diagnosis/").json()
    assert (report["instance"]["rank"], report["cause"], report["infrastructure"]) == (77, "hardware", True)
    assert report["follow_ons"] == [{"ranks": "0-76,78-127", "count": 127, "example": TIMEOUT.strip()}]


def test_the_only_rank_that_did_not_time_out_is_the_suspect():
    failure = Failure(3)
    for rank in (0, 2):
        failure.prints(rank, 90, TIMEOUT)
    failure.ends([0, 2], 95)

    assert failure.verdict() == (1, "unresponsive", False)


def test_when_all_time_out_the_first_is_named():
    failure = Failure(2)
    failure.prints(0, 91, TIMEOUT)
    failure.prints(1, 90, TIMEOUT)
    failure.ends([0, 1], 95)

    assert failure.verdict() == (1, "communication", False)


def test_a_rank_that_ends_early_is_not_the_networks_fault():
    failure = Failure(2)
    failure.ends([1], 80, "succeeded", "succeeded")
    failure.prints(0, 81, PEER_LOST)
    failure.ends([0], 85)

    assert failure.verdict() == (1, "left_early", False)


@pytest.mark.parametrize(
    ("reason", "verdict"),
    [
        ("oom", (1, "container_memory", False)),
        ("evicted", (1, "disruption", True)),
        ("node_lost", (1, "disruption", True)),
        ("signal", (1, "killed", False)),
    ],
)
def test_a_rank_that_died_without_a_word_is_blamed_before_those_that_lost_it(reason, verdict):
    failure = Failure(2)
    failure.prints(0, 90, PEER_LOST)
    failure.ends([0], 91)
    failure.ends([1], 99, reason, limit="1Gi", node="a1", message="", signal="SIGKILL", code=137)

    assert failure.verdict() == verdict
    found = diagnose(failure.attempt)
    assert found.sentence == found.instance.reason
    assert ("memory" in found.sentence + found.advice) == (reason == "oom")


def test_what_a_survivor_printed_long_before_or_after_is_not_held_against_it():
    failure = Failure(3)
    failure.prints(0, 1, raised("TimeoutError: the hub is slow, retrying"))
    failure.prints(0, 90, "step 90\n")
    failure.prints(2, 101, raised("RuntimeError: interrupted while saving"))
    failure.prints(1, 60, "loading\n")
    failure.prints(1, 95, TORCHRUN_SUMMARY)
    failure.ends([1], 105)

    found = diagnose(failure.attempt)
    assert (found.instance.rank, found.cause.code) == (1, "unknown")
    assert found.sentence == "it ended with exit code 1. The cause is not known."
    assert [line.text[:5] for line in found.lines] == [b"loadi", b"E0101"]
    assert "turn on retention" in found.advice
    failure.job.spec["retention"] = {"seconds": 60}
    failure.attempt.job = failure.job
    assert "retention" not in diagnose(failure.attempt).advice


def test_a_failed_fetch_shows_the_fetchs_lines():
    failure = Failure(1)
    failure.prints(0, 1, "fatal: no such ref\n", source=Source.FETCH)
    failure.ends([0], 2, "fetch_failed", message="")

    found = diagnose(failure.attempt)
    assert (found.cause.code, [line.text for line in found.lines]) == (
        "code_fetch",
        [b"fatal: no such ref\n"],
    )


def test_a_failure_of_the_whole_job_keeps_its_own_reason():
    failure = Failure(2)
    name = failure.attempt.instances.last().name
    for why, verdict in [
        (because(Why.TIME_LIMIT, seconds=5), (None, "time_limit", False)),
        (because(Why.HUNG, seconds=5, rank=1), (None, "hung", False)),
        (because(Why.IMAGE_PULL, instance=name, message="not found"), (1, "image", False)),
    ]:
        failure.attempt.why = why
        assert failure.verdict() == verdict
        assert diagnose(failure.attempt).sentence == why.sentence


def test_a_job_that_did_not_fail_has_no_diagnosis():
    job = make_job(state="succeeded")

    assert api_client(job.owner).get(f"/api/v1/jobs/{job.id}/diagnosis/").status_code == 404
    assert not render_to_string("jobs/logs/diagnosis.html", {"job": job}).strip()


def test_of_several_ranks_that_did_not_time_out_none_is_named():
    failure = Failure(3)
    failure.prints(0, 90, TIMEOUT)
    failure.ends([0], 95)

    assert failure.verdict() == (0, "communication", False)
    assert "not known why" in diagnose(failure.attempt).sentence


def test_a_rank_that_was_killed_before_the_stop_is_blamed_though_it_was_heard_of_late():
    failure = Failure(2)
    failure.prints(0, 98, PEER_LOST)
    failure.ends([0], 99)
    failure.ends([1], 97, "halted", "stopped", code=137)

    assert failure.verdict() == (1, "killed", False)


@pytest.mark.parametrize(
    ("report", "rank", "sentence"),
    [
        ("srun: error: {host}: task 5: Exited with exit code 1\n", 2, "Rank 2 raised"),
        ("  Process name: [[14366,1],5]\n  Exit code:    1\n", None, "Process 5 of the job raised"),
        ("", None, "One of the job's processes raised"),
    ],
)
def test_an_error_that_a_launcher_relays_is_not_put_down_to_the_launchers_instance(report, rank, sentence):
    failure = Failure(3)
    failure.attempt.job.kind = "mpi"
    host = failure.attempt.instances.last().name
    failure.prints(0, 90, raised("ValueError: bad batch") + report.format(host=host))
    failure.ends([0], 91)

    assert failure.verdict() == (rank, "exception", False)
    assert diagnose(failure.attempt).sentence == f"{sentence} ValueError: bad batch"
