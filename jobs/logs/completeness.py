"""Whether an attempt's log is all there. That comes some time after its result."""

import time
from collections.abc import Callable

from django.db.models import Q

from jobs.logs.store import Log, attempt_dir
from jobs.models import FINAL_STATES, Attempt, Instance
from jobs.states import ENDED_INSTANCE_STATES

QUIET_SECONDS = 2
POLL_SECONDS = 0.1


def is_complete(job_id: str, number: int) -> bool:
    attempt = (
        Attempt.objects.filter(job=job_id, number=number).only("state", "finished_at", "released_at").first()
    )
    if not attempt or attempt.state not in FINAL_STATES:
        return False
    undrained = Instance.objects.filter(attempt=attempt, logs_drained=False).exclude(
        started_at=None, exit_code=None
    )
    if not undrained.exists():
        return True
    # A retained container's stream stays open, and a released attempt's may never have been closed.
    retained = Q(state__in=ENDED_INSTANCE_STATES, alive=True)
    if not attempt.released_at and undrained.exclude(retained).exists():
        return False
    finished_at = attempt.finished_at.timestamp() if attempt.finished_at else 0
    return time.time() - max(Log(attempt_dir(job_id, number)).written_at(), finished_at) > QUIET_SECONDS


def wait_until(condition: Callable[[], bool], seconds: float) -> None:
    deadline, pause = time.monotonic() + seconds, POLL_SECONDS / 4
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, POLL_SECONDS * 2)
