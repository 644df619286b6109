"""Starts the watcher's parts, and tasks for each pool and cluster, so that a dead one holds up no other."""

import asyncio
import signal
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import uvloop
from django.utils import timezone

from core.broadcasts import start_sender
from core.resilience import logging_errors
from jobs.models import Job, State, health
from jobs.models.work_queue import enqueue_due, send
from jobs.watcher import processes, running
from jobs.watcher.collector import Collector
from jobs.watcher.debouncer import Debouncer
from jobs.watcher.events import EventWatch
from jobs.watcher.loops import in_database, repeat
from jobs.watcher.pods import PodWatch
from jobs.watcher.sampler import Sampler
from jobs.watcher.scalars import ScalarWatch
from pools.installation import installation_id
from pools.models import Pool
from pools.monitor import monitor, monitor_namespace
from pools.node_watch import NodeWatch

TICK_SECONDS = 1
RECONNECT_SECONDS = 1
EVENT_BATCH_SECONDS = 0.5
ORPHAN_SECONDS = 300
TIDY_SECONDS = 3600
UNREADABLE_SECONDS = 10

Versions = tuple[tuple[int, datetime], ...]  # Pools' ids, and when their settings last changed.


class Key(NamedTuple):
    """What one task follows: a cluster with its reachable pools, one pool, or a namespace of its grants."""

    pools: Versions
    cluster: int | None = None
    namespace: str = ""


class Watcher:
    def __init__(self) -> None:
        self.collector = Collector()
        self.debouncer = Debouncer()
        self.sampler = Sampler()
        self.following: dict[Key, asyncio.Task] = {}  # A change of settings starts a new task.

    async def run(self) -> None:
        await in_database(health.forget)
        await in_database(health.beat, health.WATCHER_STARTED)
        try:
            async with asyncio.TaskGroup() as self.tasks:
                self.tasks.create_task(self.collector.run())
                self.tasks.create_task(self.debouncer.run())
                self.tasks.create_task(self.sampler.run())
                self.tasks.create_task(ScalarWatch().run())
                self.tasks.create_task(repeat(running.RunningWatch().look, running.PAUSE_SECONDS))
                self.tasks.create_task(repeat(self._tick, TICK_SECONDS))
                self.tasks.create_task(repeat(self._call_housekeeping, health.BEAT_SECONDS))
                self.tasks.create_task(repeat(self._tidy, TIDY_SECONDS))
        finally:
            await in_database(health.forget)

    async def _tick(self) -> None:
        wanted = await in_database(_keys_to_follow)
        for key in self.following.keys() - wanted:
            self.following.pop(key).cancel()
        for key in wanted - self.following.keys():
            self.following[key] = self.tasks.create_task(
                repeat(partial(self._follow, key), UNREADABLE_SECONDS)
            )
        await in_database(enqueue_due)

    async def _follow(self, key: Key) -> None:
        pools = await in_database(_read_pools, [pk for pk, _updated_at in key.pools])
        installation = await in_database(installation_id)
        if pools and key.cluster:
            await repeat(
                NodeWatch(key.cluster, pools, installation, self._admit).follow, 2 * RECONNECT_SECONDS
            )
        elif pools and key.namespace:
            await self._follow_namespace(pools[0], key.namespace, installation)
        elif pools:
            await self._follow_pool(pools[0], installation)

    async def _admit(self) -> None:
        if await in_database(Job.objects.filter(state=State.QUEUED).exists):
            await in_database(send, "admit")

    async def _call_housekeeping(self) -> None:
        await in_database(health.beat, health.WATCHER)
        await in_database(send, "housekeeping", timezone.now().isoformat())

    async def _tidy(self) -> None:
        await in_database(send, "remove_unused_uploads")
        await in_database(send, "recheck_sso_users")
        await in_database(send, "forget_old_faults")

    async def _follow_pool(self, pool: Pool, installation: str) -> None:
        was_reachable = pool.reachable
        self.sampler.use_pool(pool)

        async def on_change() -> None:
            nonlocal was_reachable
            reachable = await in_database(Pool.objects.filter(pk=pool.pk, reachable=True).exists)
            if reachable != was_reachable:
                await self.debouncer.enqueue_pool(pool.name)
            was_reachable = reachable
            await self._admit()

        async def remove_orphans() -> None:
            await in_database(send, "remove_orphans", pool.name)

        parts = [repeat(remove_orphans, ORPHAN_SECONDS)]
        if pool.local:
            await self.debouncer.enqueue_pool(pool.name)
            parts.append(repeat(processes.ProcessWatch(self.collector, self.debouncer).look, processes.PAUSE))
        else:
            parts += [monitor(pool, on_change), *self._watches(pool, pool.namespace, installation)]
        await asyncio.gather(*parts)

    async def _follow_namespace(self, pool: Pool, name: str, installation: str) -> None:
        async def on_change() -> None:
            await self.debouncer.enqueue_pool(pool.name)
            await self._admit()

        health_checks = repeat(partial(monitor_namespace, pool, name, on_change), 5 * RECONNECT_SECONDS)
        await asyncio.gather(health_checks, *self._watches(pool, name, installation))

    def _watches(self, pool: Pool, namespace: str, installation: str) -> list[Coroutine]:
        pods = PodWatch(pool, namespace, installation, self.collector, self.debouncer)
        events = EventWatch(pool, namespace)
        return [
            repeat(pods.follow, RECONNECT_SECONDS),
            pods.sender.run(),
            repeat(events.follow, 5 * RECONNECT_SECONDS),
            repeat(events.save, EVENT_BATCH_SECONDS),
        ]


def _keys_to_follow() -> set[Key]:
    keys: set[Key] = set()
    on_cluster = defaultdict(set)
    columns = ("pk", "updated_at", "cluster", "reachable", "namespace", "namespaces__name")
    for pk, updated_at, cluster, reachable, own, granted in Pool.objects.values_list(*columns):
        version = (pk, updated_at)
        keys.add(Key((version,)))
        if granted not in (None, own):
            keys.add(Key((version,), namespace=granted))
        if cluster and reachable:
            on_cluster[cluster].add(version)
    return keys | {Key(tuple(sorted(pools)), cluster) for cluster, pools in on_cluster.items()}


def _read_pools(ids: list[int]) -> list[Pool]:
    pools: list[Pool] = []
    for pk in ids:
        with logging_errors("Pool number %s cannot be read", pk):
            pools += Pool.objects.filter(pk=pk).select_related("profile")
    return pools


def run_watcher() -> None:
    """Watch until SIGINT or SIGTERM."""
    start_sender()
    uvloop.run(_until_signalled())  # asyncio's own loop fills a buffer of 256 KiB for each TLS connection.


async def _until_signalled() -> None:
    watching = asyncio.create_task(Watcher().run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, watching.cancel)
    with suppress(asyncio.CancelledError):
        await watching
