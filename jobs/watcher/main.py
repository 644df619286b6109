"""Starts the watcher's parts, and tasks for each pool and cluster, so that a dead one holds up no other."""

import asyncio
import signal
import time
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import uvloop
from django.db import DatabaseError
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.utils import timezone

from core.broadcasts import start_sender
from core.resilience import logging_errors
from jobs.models import Job, State, health
from jobs.models.work_queue import enqueue_due, send
from jobs.watcher import processes, running
from jobs.watcher.catching_up import CatchUp
from jobs.watcher.collector import Collector
from jobs.watcher.debouncer import Debouncer
from jobs.watcher.events import EventWatch
from jobs.watcher.interpreter import keep_pauses_short
from jobs.watcher.leases import RENEW_SECONDS, TIMERS, Leases, wait_for_first_release
from jobs.watcher.loops import DatabaseThread, in_database, repeat
from jobs.watcher.outages import OutageNews
from jobs.watcher.pods import PodWatch
from jobs.watcher.sampler import Sampler
from jobs.watcher.scalars import ScalarWatch
from jobs.watcher.shards import SHARDS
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
_in_lease_thread = DatabaseThread("leases")


class Key(NamedTuple):
    """What one task follows: a cluster with its reachable pools, one pool, or a namespace of its grants."""

    pools: Versions
    cluster: int | None = None
    namespace: str = ""
    lease: str = ""  # Without one, it follows the instances, as every watcher does.


TIMERS_KEY = Key((), lease=TIMERS)


class Watcher:
    def __init__(self, name: str = "") -> None:
        self.leases = Leases(name)
        self.collector = Collector(self.leases)
        self.debouncer = Debouncer()
        self.sampler = Sampler(self.leases.has_job)
        self.following: dict[Key, asyncio.Task] = {}  # A change of settings starts a new task.
        self.catch_ups: dict[str, CatchUp] = {}  # By pool.

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self.tasks:
                self.tasks.create_task(repeat(self._tick, RENEW_SECONDS))
                self.tasks.create_task(self.collector.run())
                self.tasks.create_task(self.debouncer.run())
                self.tasks.create_task(self.sampler.run())
                self.tasks.create_task(ScalarWatch(self.leases.has_job).run())
                running_watch = running.RunningWatch(self.leases.has_job, self.collector.printed_at)
                self.tasks.create_task(repeat(running_watch.look, running.PAUSE_SECONDS))
        finally:
            await _in_lease_thread(self._leave)

    def _leave(self) -> None:
        with suppress(DatabaseError):  # The leases lapse by themselves.
            self.leases.release()
            if self.leases.is_alone:
                health.forget()

    async def _tick(self) -> None:
        asked_at, before = time.monotonic(), self.leases.held
        keys, held = await _in_lease_thread(self._share)
        self.leases.note(held, asked_at)
        wanted = {key for key in keys if not key.lease or key.lease in held}
        for key in self.following.keys() - wanted:
            self.following.pop(key).cancel()
        for key in wanted - self.following.keys():
            self.following[key] = self.tasks.create_task(
                repeat(partial(self._follow, key), UNREADABLE_SECONDS)
            )
        if (held ^ before) & set(SHARDS):
            self.collector.shards_changed()
        if (held - before) & set(SHARDS):
            for catch_up in self.catch_ups.values():
                catch_up.request()

    def _share(self) -> tuple[set[Key], frozenset[str]]:
        keys = _keys_to_follow()
        held = self.leases.share({key.lease for key in keys} - {""})
        if not self.leases.held and self.leases.is_alone:
            health.forget()
        if (held - self.leases.held) & set(SHARDS):
            health.beat(health.WATCHER_STARTED)
        return keys, held

    async def _follow(self, key: Key) -> None:
        if key == TIMERS_KEY:
            await asyncio.gather(
                repeat(self._enqueue_due, TICK_SECONDS),
                repeat(self._call_housekeeping, health.BEAT_SECONDS),
                repeat(self._tidy, TIDY_SECONDS),
            )
        pools = await in_database(_read_pools, [pk for pk, _updated_at in key.pools])
        installation = await in_database(installation_id)
        if pools and key.cluster:
            await repeat(
                NodeWatch(key.cluster, pools, installation, self._admit).follow, 2 * RECONNECT_SECONDS
            )
        elif pools and not key.lease:
            await self._follow_instances(pools[0], key.namespace, installation)
        elif pools and key.namespace:
            await self._follow_namespace(pools[0], key.namespace)
        elif pools:
            await self._follow_pool(pools[0])

    async def _admit(self) -> None:
        if await in_database(Job.objects.filter(state=State.QUEUED).exists):
            await in_database(send, "admit")

    async def _enqueue_due(self) -> None:
        await in_database(enqueue_due)

    async def _call_housekeeping(self) -> None:
        await in_database(health.beat, health.WATCHER)
        await in_database(send, "housekeeping", timezone.now().isoformat())

    async def _tidy(self) -> None:
        await in_database(send, "remove_unused_uploads")
        await in_database(send, "recheck_sso_users")
        await in_database(send, "forget_old_faults")
        await in_database(send, "remove_expired_logs")

    async def _follow_instances(self, pool: Pool, granted: str, installation: str) -> None:
        """Follow the pods in a grant's namespace. Without one, those in the pool's own, or its processes."""
        has_job = self.leases.has_job
        catch_up = self.catch_ups.setdefault(pool.name, CatchUp(pool.name, has_job, self.debouncer))
        parts = [] if granted else [repeat(catch_up.step, RECONNECT_SECONDS)]
        self.sampler.use_pool(pool)
        if pool.local:
            catch_up.request()
            watch = processes.ProcessWatch(self.collector, self.debouncer, has_job)
            await asyncio.gather(*parts, repeat(watch.look, processes.PAUSE))
        namespace = granted or pool.namespace
        pods = PodWatch(pool, namespace, installation, self.collector, self.debouncer, has_job)
        catch_up.watches.add(pods)
        try:
            following = repeat(partial(pods.follow, catch_up.request), RECONNECT_SECONDS)
            await asyncio.gather(*parts, following, pods.sender.run())
        finally:
            catch_up.watches.remove(pods)

    async def _follow_pool(self, pool: Pool) -> None:
        was_reachable, news = pool.reachable, OutageNews(pool.name, self.debouncer)

        async def on_change() -> None:
            nonlocal was_reachable
            reachable = await in_database(Pool.objects.filter(pk=pool.pk, reachable=True).exists)
            if reachable != was_reachable:
                await news.announce(is_back=reachable)
            was_reachable = reachable
            await self._admit()

        async def remove_orphans() -> None:
            await in_database(send, "remove_orphans", pool.name)

        parts = [] if pool.local else [monitor(pool, on_change), *_follow_events(pool, pool.namespace)]
        await asyncio.gather(repeat(remove_orphans, ORPHAN_SECONDS), repeat(news.step, 0), *parts)

    async def _follow_namespace(self, pool: Pool, name: str) -> None:
        news = OutageNews(pool.name, self.debouncer)

        async def on_change() -> None:
            await news.announce(is_back=False)  # Whichever it is, all hear of it.
            await self._admit()

        health_checks = repeat(partial(monitor_namespace, pool, name, on_change), 5 * RECONNECT_SECONDS)
        await asyncio.gather(health_checks, repeat(news.step, 0), *_follow_events(pool, name))


def _follow_events(pool: Pool, namespace: str) -> list[Coroutine]:
    events = EventWatch(pool, namespace)
    return [repeat(events.follow, 5 * RECONNECT_SECONDS), repeat(events.save, EVENT_BATCH_SECONDS)]


def _keys_to_follow() -> set[Key]:
    keys = {TIMERS_KEY}
    on_cluster = defaultdict(set)
    columns = ("pk", "updated_at", "cluster", "reachable", "namespace", "namespaces__name")
    for pk, updated_at, cluster, reachable, own, granted in Pool.objects.values_list(*columns):
        version = (pk, updated_at)
        for namespace in {"", "" if granted in (None, own) else granted}:
            keys.update(Key((version,), None, namespace, lease) for lease in ("", f"pool {pk}"))
        if cluster and reachable:
            on_cluster[cluster].add(version)
    return keys | {
        Key(tuple(sorted(pools)), cluster, lease=f"cluster {cluster}")
        for cluster, pools in on_cluster.items()
    }


def _read_pools(ids: list[int]) -> list[Pool]:
    pools: list[Pool] = []
    for pk in ids:
        with logging_errors("Pool number %s cannot be read", pk):
            pools += Pool.objects.filter(pk=pk).select_related("profile")
    return pools


def _limit_open_transactions(connection: BaseDatabaseWrapper, **_arguments: object) -> None:
    """Have the database take its locks from a watcher that froze within a transaction."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = '10s'")


def run_watcher(name: str) -> None:
    """Watch until SIGINT or SIGTERM."""
    keep_pauses_short()
    connection_created.connect(_limit_open_transactions)
    wait_for_first_release()
    start_sender()
    # asyncio's own loop fills a buffer of 256 KiB for each TLS connection.
    uvloop.run(_until_signalled(name))


async def _until_signalled(name: str) -> None:
    watching = asyncio.create_task(Watcher(name).run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, watching.cancel)
    with suppress(asyncio.CancelledError):
        await watching
