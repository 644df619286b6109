"""Starts the watcher's parts, and a set of its own for each pool, so that a dead pool holds up no other."""

import asyncio
from datetime import datetime

from django.utils import timezone

from jobs.lifecycle.agenda import kick_due, send
from jobs.logs.collector import Collector
from jobs.models import Job, State
from jobs.watcher import health, processes
from jobs.watcher.events import EventWatch
from jobs.watcher.kicker import Kicker
from jobs.watcher.loops import in_database, repeat
from jobs.watcher.pods import PodWatch
from pools.installation import installation_id
from pools.models import Pool
from pools.monitor import monitor

TICK_SECONDS = 1
RECONNECT_SECONDS = 1
EVENT_BATCH_SECONDS = 0.5
ORPHAN_SECONDS = 300
TIDY_SECONDS = 3600


class Watcher:
    def __init__(self) -> None:
        self.collector = Collector()
        self.kicker = Kicker()
        self.pools: dict[tuple[int, datetime], asyncio.Task] = {}  # A change of settings starts a new task.

    async def run(self) -> None:
        await in_database(health.forget)
        await in_database(health.beat, health.WATCHER_STARTED)
        try:
            async with asyncio.TaskGroup() as self.tasks:
                self.tasks.create_task(self.collector.run())
                self.tasks.create_task(self.kicker.run())
                self.tasks.create_task(repeat(self._tick, TICK_SECONDS))
                self.tasks.create_task(repeat(self._sweep, health.BEAT_SECONDS))
                self.tasks.create_task(repeat(self._tidy, TIDY_SECONDS))
        finally:
            await in_database(health.forget)

    async def _tick(self) -> None:
        current = await in_database(lambda: set(Pool.objects.values_list("pk", "updated_at")))
        for key in self.pools.keys() - current:
            self.pools.pop(key).cancel()
        for key in current - self.pools.keys():
            if pool := await in_database(Pool.objects.filter(pk=key[0]).select_related("profile").first):
                installation = await in_database(installation_id)
                self.pools[key] = self.tasks.create_task(self._follow(pool, installation))
        await in_database(kick_due)

    async def _sweep(self) -> None:
        await in_database(health.beat, health.WATCHER)
        await in_database(send, "sweep", timezone.now().isoformat())

    async def _tidy(self) -> None:
        await in_database(send, "remove_unused_uploads")

    async def _follow(self, pool: Pool, installation: str) -> None:
        was_reachable = pool.reachable

        async def on_change() -> None:
            nonlocal was_reachable
            reachable = await in_database(Pool.objects.filter(pk=pool.pk, reachable=True).exists)
            if reachable != was_reachable:
                await self.kicker.kick_pool(pool.name)
            was_reachable = reachable
            if await in_database(Job.objects.filter(state=State.QUEUED).exists):
                await in_database(send, "admit")

        async def remove_orphans() -> None:
            await in_database(send, "remove_orphans", pool.name)

        parts = [repeat(remove_orphans, ORPHAN_SECONDS)]
        if pool.local:
            await self.kicker.kick_pool(pool.name)
            parts.append(repeat(processes.ProcessWatch(self.collector, self.kicker).look, processes.PAUSE))
        else:
            pods, events = PodWatch(pool, installation, self.collector, self.kicker), EventWatch(pool)
            parts += [
                monitor(pool, on_change),
                repeat(pods.follow, RECONNECT_SECONDS),
                repeat(events.follow, 5 * RECONNECT_SECONDS),
                repeat(events.save, EVENT_BATCH_SECONDS),
            ]
        await asyncio.gather(*parts)
