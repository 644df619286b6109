"""Whether an attempt's log is all there. That comes some time after its result."""

import time

from django.db.models import Q

from core.downloads import give_connection_back
from jobs.logs.store import Log, Selection, attempt_dir
from jobs.models import ENDED_INSTANCE_STATES, FINAL_STATES, Attempt, Instance, health

QUIET_SECONDS = 2
LOOK_SECONDS = 0.025
ASK_DATABASE_SECONDS = 0.2


def is_complete(job_id: str, number: int) -> bool:
    attempt = (
        Attempt.objects.filter(job=job_id, number=number).only("state", "finished_at", "phase_times").first()
    )
    if not attempt or attempt.state not in FINAL_STATES:
        return False
    uncollected = Instance.objects.filter(attempt=attempt, logs_drained=False).exclude(
        started_at=None, exit_code=None
    )
    if not uncollected.exists():
        return True
    if health.holds(health.LOGS_STALLED):
        return False
    # A retained container's stream stays open, and a released attempt's may never have been closed.
    retained = Q(state__in=ENDED_INSTANCE_STATES, alive=True)
    if not attempt.released_at and uncollected.exclude(retained).exists():
        return False
    finished_at = attempt.finished_at.timestamp() if attempt.finished_at else 0
    return time.time() - max(Log(attempt_dir(job_id, number)).written_at(), finished_at) > QUIET_SECONDS


def wait_for_the_end(job_id: str, number: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not is_complete(job_id, number) and time.monotonic() < deadline:
        give_connection_back()
        time.sleep(ASK_DATABASE_SECONDS)


def wait_for_a_line(job_id: str, number: int, selection: Selection, cursor: int, seconds: float) -> None:
    """Wait until a selected line follows the cursor, or the log is complete."""
    deadline, ask_at = time.monotonic() + seconds, 0.0
    while (now := time.monotonic()) < deadline:
        lines, _start, cursor = Log(attempt_dir(job_id, number)).after(cursor, selection, 1)
        if lines or (now >= ask_at and is_complete(job_id, number)):
            return
        if now >= ask_at:
            give_connection_back()
            ask_at = now + ASK_DATABASE_SECONDS
        time.sleep(LOOK_SECONDS)
