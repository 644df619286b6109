"""Which running jobs would have to stop for a waiting one to start."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from django.utils import timezone

from jobs.admission.queue import load_queue
from jobs.admission.scheduler import schedule


def jobs_in_the_way(pool: str, candidates: Sequence[str]) -> list[str]:
    """Return the fewest candidates, earlier ones by preference, whose end lets a waiting job start."""
    snapshot, now = load_queue().snapshot, timezone.now().timestamp()

    def starting_without(gone: Collection[str]) -> list[str]:
        left = [job for job in snapshot.admitted if job.request.job not in gone]
        requests = (start.request for start in schedule(replace(snapshot, admitted=left), now).starts)
        return [each.job for each in requests if pool in each.shape.pools and each.shape.charges[pool].cards]

    anyway = starting_without(())
    helped = next((job for job in starting_without(candidates) if job not in anyway), None)
    needed = list(candidates) if helped else []
    for job_id in reversed(needed):
        if helped in starting_without(fewer := [each for each in needed if each != job_id]):
            needed = fewer
    return needed
