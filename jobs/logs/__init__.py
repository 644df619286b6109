"""Jobs' logs: collected by the watcher, kept as files, and read by pages, the API and the diagnosis."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from jobs.logs.store import attempt_dir, load_checkpoints

if TYPE_CHECKING:
    from jobs.models import Attempt


def broadcast_group(job_id: str) -> str:
    return f"log.{job_id}"


def last_output(attempt: "Attempt") -> dict[int, datetime]:
    """Return when each rank's program last printed, by its node's clock. One that never has is absent."""
    checkpoints = load_checkpoints(attempt_dir(attempt.job_id, attempt.number))
    return {
        rank: datetime.fromtimestamp(checkpoint.spoke_at / 1e9, UTC)
        for rank, checkpoint in checkpoints.items()
        if checkpoint.spoke_at
    }
