"""The diagnosis on recordings of real programs. The expected causes are model-labelled."""

from itertools import chain
from random import Random

import pytest

from jobs.logs.diagnosis import diagnose, last_loss_if_nan
from tests.jobs.logs.diagnosis.corpus.record import cases
from tests.jobs.logs.diagnosis.corpus.replay import moment, recording, replay

pytestmark = pytest.mark.django_db

FAILURES = {name: case["expect"] for name, case in cases().items() if "expect" in case}
INNOCENT = sorted(cases().keys() - FAILURES.keys())
RAISES = recording("python.exception")


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_put_down_to_its_true_rank_and_cause(name):
    rank, cause, words = FAILURES[name]
    found = diagnose(replay(**recording(name)))

    assert (found.instance.rank, found.cause.code) == (rank, cause), found.sentence
    assert words in found.sentence
    assert found.cause.infrastructure == (cause in ("hardware", "network", "ray_node_lost"))


@pytest.mark.parametrize(("seconds_before", "cause"), [(5, "ray_node_lost"), (600, "ray_process_lost")])
def test_an_actor_that_is_lost_with_its_worker_is_no_fault_of_the_program(seconds_before, cause):
    recorded = recording("ray.actor_crashes")
    attempt = replay(**recorded)
    attempt.resolved = {"replaced": {"1": [moment(recorded["halted"] - seconds_before).isoformat()]}}
    assert diagnose(attempt).cause.code == cause


@pytest.mark.parametrize("name", INNOCENT)
def test_what_a_program_survived_is_never_the_cause(name):
    innocent = recording(name)
    lines, ended = innocent["lines"], innocent["ends"][0][1]
    assert last_loss_if_nan(replay(**innocent)) == ""

    for code in (1, 3):  # It then exits without a word.
        assert diagnose(replay(ended, [[code, ended, False]], lines)).cause.code == "unknown"

    later = [[ended + at, 1, text] for at, _rank, text in RAISES["lines"]]
    for ends in ([143, ended + 3, True], [0, ended, False]):  # Another rank fails.
        found = diagnose(replay(ended + 2, [ends, [1, ended + 1, False]], lines + later))
        assert (found.instance.rank, found.detail, found.secondary_errors) == (1, "KeyError: 'label'", [])

    own = [[at, 0, text] for at, _rank, text in later]  # It fails itself.
    assert diagnose(replay(ended + 2, [[1, ended + 1, False]], lines + own)).detail == "KeyError: 'label'"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/bin/sh: 2: /opt/conda/bin/prted: not found", "no_mpi_daemon"),
        ("MPI agent: cannot reach run-worker-0 at 10.2.0.9, port 29501: timed out", "worker_unreachable"),
        ("MPI agent: cannot listen on port 29501: Address already in use", "port_taken"),
    ],
)
def test_why_an_mpi_daemon_did_not_start_counts_for_more_than_mpiruns_guesses(line, cause):
    box = ["-" * 74, "ORTE was unable to reliably start one or more daemons.", "-" * 74]
    for texts in ([line], [line, *box]):
        found = diagnose(replay(1, [[255, 1, False]], [[0.5, 0, f"{text}\n"] for text in texts]))
        assert (found.cause.code, found.detail) == (cause, line)


def test_any_mixture_of_real_lines_gets_a_diagnosis():
    random = Random(0)
    logs = [[text for _at, _rank, text in recording(name)["lines"]] for name in FAILURES]
    for _round in range(300):
        pieces = (
            log[random.randint(0, len(log)) :][: random.randint(1, 30)] for log in random.sample(logs, 4)
        )
        lines = [[number / 100, number % 2, text] for number, text in enumerate(chain(*pieces))]
        ends = [[random.choice([1, 2, 134, 137]), 2, False], [143, 3, True]]
        found = diagnose(replay(2, ends, lines))
        assert found.sentence and {line.text.decode() for line in found.lines} <= {each[2] for each in lines}
