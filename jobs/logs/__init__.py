"""Jobs' logs: collected by the watcher, kept as files, and read by pages, the API and the diagnosis."""

import shutil
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from jobs.logs.store import attempt_dir, job_dir, load_marks

if TYPE_CHECKING:
    from jobs.models import Attempt


def hint_group(job_id: str) -> str:
    return f"log.{job_id}"


def remove(job_id: str) -> None:
    shutil.rmtree(job_dir(job_id), ignore_errors=True)


def last_output(attempt: "Attempt") -> dict[int, datetime]:
    """When each rank's program last printed, by its node's clock. One that never has is absent."""
    marks = load_marks(attempt_dir(attempt.job_id, attempt.number))
    return {
        rank: datetime.fromtimestamp(mark.spoke_at / 1e9, UTC)
        for rank, mark in marks.items()
        if mark.spoke_at
    }
