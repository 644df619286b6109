import pytest

from jobs.lifecycle.watchdog import Watchdog
from jobs.models import health


@pytest.mark.parametrize(
    ("alive", "looks"),
    [
        ([health.WATCHER], [False, True]),
        ([health.WATCHER, health.WORKER], [False, False]),  # Another worker does the housekeeping.
        ([], [False, False]),  # Nobody sends any.
    ],
)
def test_a_worker_is_stuck_once_it_stops_working_while_the_watcher_goes_unanswered(db, alive, looks):
    for part in alive:
        health.beat(part)
    watchdog = Watchdog()
    watchdog.note_work()

    assert [watchdog.is_stuck(), watchdog.is_stuck()] == looks
