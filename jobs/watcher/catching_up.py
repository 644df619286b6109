"""Enqueues the jobs that may have changed while this watcher did not follow them, and leaves the rest."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from jobs.models import Attempt, InstanceState, Phase
from jobs.watcher.debouncer import Debouncer
from jobs.watcher.loops import in_bulk, wait_for_event

LISTING_SECONDS = 10  # How long it waits for a pool's other namespaces.


class Watch(Protocol):
    has_listed: bool
    steady: set[str]  # The UIDs of the pods that simply run.


class CatchUp:
    """For one pool. Reconciling thousands of jobs after each restart would hold up those that need it."""

    def __init__(self, pool: str, has_job: Callable[[str], bool], debouncer: Debouncer) -> None:
        self.watches: set[Watch] = set()
        self._pool, self._has_job, self._debouncer = pool, has_job, debouncer
        self._wanted = asyncio.Event()

    def request(self) -> None:
        self._wanted.set()

    async def step(self) -> None:
        await wait_for_event(self._wanted)
        deadline = time.monotonic() + LISTING_SECONDS
        while time.monotonic() < deadline and not all(each.has_listed for each in self.watches):
            await asyncio.sleep(0.05)
        self._wanted.clear()
        steady = {uid for each in self.watches for uid in each.steady}
        try:
            job_ids = await in_bulk(unsettled_jobs, self._pool, steady)
        except Exception:
            self.request()
            raise
        for job_id in filter(self._has_job, job_ids):
            self._debouncer.enqueue(job_id)


def unsettled_jobs(pool: str, steady: set[str]) -> set[str]:
    """Return the pool's admitted jobs, but for those whose instances there are known to run, and do."""
    held = Attempt.objects.unreleased().exclude(phase=Phase.QUEUED).filter(instances__pool=pool).order_by()
    columns = (f"instances__{name}" for name in ("state", "uid", "address"))
    return {
        job_id
        for job_id, phase, state, uid, address in held.values_list("job", "phase", *columns)
        if not (phase == Phase.RUNNING and state == InstanceState.RUNNING and address and uid in steady)
    }
