"""Keeps a stream of samples open for every running instance, and has them recorded."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import datetime
from http import HTTPStatus

from core.resilience import logging_errors
from jobs.lifecycle.drivers.local import instance_dir
from jobs.usage.recorder import SUMMARY_SECONDS, Recorder
from jobs.usage.samples import Sample
from jobs.watcher.disk import long_on_disk
from jobs.watcher.loops import in_bulk, paced, repeat
from jobs.watcher.sampler import queries
from jobs.watcher.sampler.pod import sample_pod
from jobs.watcher.sampler.process import sample_process
from jobs.watcher.sampler.queries import Sampled
from pools.kube import AsyncKubeClient, ClusterError, Refused
from pools.models import Pool

logger = logging.getLogger(__name__)

TICK_SECONDS, LONGEST_TICK_SECONDS = 2, 5
NEW_AT_ONCE, SECONDS_PER_LOG = 500, 0.007
SAVED_AT_ONCE = 500
LONGEST_SUMMARY_SECONDS = 17  # After every other sample, and well before the last one is stale.
START_SECONDS = 1.5  # An exec would slow an instance's start.
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 3, 120
OPENING_AT_ONCE = 16  # In each pool.


class Sampler:
    def __init__(self, has_job: Callable[[str], bool]) -> None:
        self._has_job = has_job
        self._attempts: dict[int, Sampled | None] = {}  # None for one that cannot be read.
        self._tasks: dict[tuple[int, int, str], asyncio.Task] = {}  # By attempt and rank.
        self._pools: dict[str, Pool] = {}
        # By pool and namespace, and by when the settings changed. An older client's streams may still run.
        self._clients: dict[tuple[str, str, datetime], AsyncKubeClient] = {}
        self._turns: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(OPENING_AT_ONCE))
        # By attempt and rank. Only the newest is kept, so that a slow disk costs samples and no memory.
        self._new: dict[int, dict[int, Sample]] = defaultdict(dict)
        self._forbidden: set[int] = set()
        self._unknown, self._hold_until = 0, 0.0

    def use_pool(self, pool: Pool) -> None:
        self._pools[pool.name] = pool

    async def run(self) -> None:
        try:
            await repeat(self._tick, 0)
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            await asyncio.gather(*(client.close() for client in self._clients.values()))

    async def _tick(self) -> None:
        running = await in_bulk(queries.running_ranks, self._has_job)
        unknown = sorted(running.keys() - self._attempts.keys())
        if len(unknown) > self._unknown + NEW_AT_ONCE:  # A takeover: opening the logs comes first.
            self._hold_until = time.monotonic() + len(unknown) * SECONDS_PER_LOG
        self._unknown = len(unknown)
        if unknown and time.monotonic() > self._hold_until:
            self._attempts |= await in_bulk(queries.load, unknown[-NEW_AT_ONCE:])
        wanted = {
            (pk, *each) for pk, ranks in running.items() if self._attempts.get(pk) for each in ranks.items()
        }
        for key in self._tasks.keys() - wanted:
            self._tasks.pop(key).cancel()
        for key in wanted - self._tasks.keys():
            self._tasks[key] = asyncio.create_task(self._follow(*key))

        self._forbidden &= running.keys()
        new, self._new, forbidden = self._new, defaultdict(dict), set(self._forbidden)
        recorders = await long_on_disk(self._record, new, forbidden, running) if new or forbidden else []
        for attempt_id in self._attempts.keys() - running.keys():
            ended = self._attempts.pop(attempt_id)
            if ended and ended.recorder.summary.peaks and self._has_job(ended.job_id):
                recorders.append(ended.recorder)
        for start in range(0, len(recorders), SAVED_AT_ONCE):
            await in_bulk(queries.save, recorders[start : start + SAVED_AT_ONCE])
        await asyncio.sleep(min(paced(TICK_SECONDS, len(running)), LONGEST_TICK_SECONDS))

    def _record(
        self,
        new: dict[int, dict[int, Sample]],
        forbidden: set[int],
        running: dict[int, dict[int, str]],
    ) -> list[Recorder]:
        changed, pause = [], min(paced(SUMMARY_SECONDS, len(running)), LONGEST_SUMMARY_SECONDS)
        for attempt_id in new.keys() | forbidden:
            if not ((sampled := self._attempts.get(attempt_id)) and self._has_job(sampled.job_id)):
                continue
            recorder, ranks = sampled.recorder, set(running.get(attempt_id, ()))
            # A full disk has a banner of its own.
            with logging_errors("The usage of job %s cannot be recorded", sampled.job_id), suppress(OSError):
                for rank, sample in new[attempt_id].items():
                    recorder.add(rank, sample)
                if ranks and recorder.summarize(ranks, attempt_id in forbidden, time.time(), pause):
                    changed.append(recorder)
        return changed

    async def _follow(self, attempt_id: int, rank: int, name: str) -> None:
        await asyncio.sleep(START_SECONDS)
        pause = FIRST_PAUSE_SECONDS
        while sampled := self._attempts.get(attempt_id):
            try:
                async for sample in self._samples(sampled, rank, name):
                    self._new[attempt_id][rank] = sample
                    self._forbidden.discard(attempt_id)
                    pause = FIRST_PAUSE_SECONDS
            except ClusterError as error:
                logger.debug("No samples of job %s, rank %d: %s", sampled.job_id, rank, error)
                if isinstance(error, Refused) and error.status == HTTPStatus.FORBIDDEN:
                    self._forbidden.add(attempt_id)
            except Exception:
                logger.exception("Sampling rank %d of job %s failed", rank, sampled.job_id)
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _samples(self, sampled: Sampled, rank: int, name: str) -> AsyncIterator[Sample]:
        source = sampled.sources[rank]._replace(name=name)
        if (pool := self._pools.get(source.pool)) is None:
            return
        if pool.local:
            samples = sample_process(instance_dir(sampled.job_id, sampled.number, rank), source)
        else:
            if (version := (pool.name, source.namespace, pool.updated_at)) not in self._clients:
                self._clients[version] = AsyncKubeClient(pool, namespace=source.namespace)
            samples = sample_pod(self._clients[version], source, self._turns[pool.name])
        async for sample in samples:
            yield sample
