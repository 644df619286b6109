"""Keeps one follower running for every instance whose log is not yet stored to its end."""

import asyncio
import logging
import resource
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async

from core.resilience import logging_errors
from jobs.lifecycle.drivers.local import instance_dir
from jobs.logs.store import Source, attempt_dir, sync
from jobs.models import health
from jobs.watcher.collector import queries
from jobs.watcher.collector.maintenance import LogMaintenance
from jobs.watcher.collector.open_logs import OpenLog, OpenLogs
from jobs.watcher.collector.pod import PodFollower
from jobs.watcher.collector.process import any_process_waits_for_room, follow_process
from jobs.watcher.collector.queries import InstanceKey, UncollectedInstance
from jobs.watcher.loops import repeat, wait_for_event
from pools import labels
from pools.kube import AsyncKubeClient
from pools.models import Pool

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0

# Stores a rank's output to its end, with a note for each gap. Returns False if it found no output to read.
Follow = Callable[[OpenLog, int], Awaitable[bool]]
Namespaces = dict[tuple[str, int], dict[str, str]]  # By job and attempt, and then by pool.


class Collector:
    """Its methods are for the event loop's thread, and may be called any number of times."""

    def __init__(self) -> None:
        self._maintenance = LogMaintenance()
        self._logs = OpenLogs(self._maintenance, sync_to_async(queries.secrets_of))
        self._tasks: dict[InstanceKey, asyncio.Task] = {}
        self._pods: dict[InstanceKey, PodFollower] = {}
        # By pool and namespace, and by when the settings changed. An older client's streams may still run.
        self._clients: dict[tuple[str, str], dict[datetime, AsyncKubeClient]] = defaultdict(dict)
        self._collected: dict[InstanceKey, int] = {}  # Instance IDs that the database has yet to hear of.
        self._any_collected = asyncio.Event()
        self._sweep_wanted = asyncio.Event()
        # The first sweep covers released attempts too, and so does the next after a follower has failed.
        self._failures, self._swept_failures = 0, -1

    async def run(self) -> None:
        # Every container needs a connection, and the usual soft limit is 1,024 open files.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._maintenance.run())
                group.create_task(repeat(self._record_collected, 0))
                group.create_task(repeat(self._sweep, 0))
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            for clients in self._clients.values():
                await asyncio.gather(*(client.close() for client in clients.values()))

    def pod_seen(self, pool: Pool, namespace: str, pod: dict) -> None:
        self._follow_pod(key := _key_of(pod), pool, namespace)
        if follower := self._pods.get(key):
            follower.update(pod)

    def pod_gone(self, pod: dict) -> None:
        if follower := self._pods.get(_key_of(pod)):
            if "spec" in pod:  # Of a pod that went unseen, only the name is known.
                follower.update(pod)
            follower.pod_gone()

    def sweep_now(self) -> None:
        self._sweep_wanted.set()

    async def _sweep(self) -> None:
        """Start the followers that no watch has started, end those that none has ended, and then wait."""
        followed = set(self._tasks)  # Before the query, so that one which ends meanwhile is not begun again.
        if self._logs.any_stalled or any_process_waits_for_room():
            await database_sync_to_async(health.beat)(health.LOGS_STALLED)
        failures = self._failures
        uncollected = await database_sync_to_async(queries.list_uncollected)(failures != self._swept_failures)
        self._swept_failures = failures
        for key in (followed & self._pods.keys()) - uncollected.keys():
            self._pods[key].pod_gone()
        namespaces: Namespaces = {}
        for key in uncollected.keys() - followed:
            with logging_errors("The log of %s could not be followed", key):
                await self._follow_if_started(key, uncollected[key], namespaces)
        await wait_for_event(self._sweep_wanted, SWEEP_SECONDS)

    async def _follow_if_started(
        self, key: InstanceKey, instance: UncollectedInstance, namespaces: Namespaces
    ) -> None:
        if instance.pool.local:
            folder = instance_dir(key.job_id, key.attempt, instance.rank)
            if instance.over or (folder / "pid").exists():
                self._start(key, partial(follow_process, folder))
        elif instance.over or instance.started:
            if key.log not in namespaces:
                namespaces[key.log] = await sync_to_async(queries.namespaces_of)(*key.log)
            self._follow_pod(key, instance.pool, namespaces[key.log][instance.pool.name])

    def _follow_pod(self, key: InstanceKey, pool: Pool, namespace: str) -> None:
        """Follow a pod unless that is being done, and have all of the pool's use its newest settings."""
        clients = self._clients[pool.name, namespace]
        if pool.updated_at not in clients:
            clients[pool.updated_at] = AsyncKubeClient(pool, namespace=namespace)
        if key not in self._tasks:
            self._pods[key] = PodFollower(lambda: clients[max(clients)], key.name)
            self._start(key, self._pods[key].follow)

    def _start(self, key: InstanceKey, follow: Follow) -> None:
        self._tasks[key] = asyncio.create_task(self._collect(key, follow))

    def _forget(self, key: InstanceKey) -> None:
        del self._tasks[key]
        self._pods.pop(key, None)

    async def _collect(self, key: InstanceKey, follow: Follow) -> None:
        try:
            # This keeps the connection open, for a thousand pods come at once. The sweep renews it.
            if instance := await sync_to_async(queries.find_uncollected)(key):
                async with self._logs.open(key.log) as log:
                    found = await follow(log, instance.rank)
                    if not found and await sync_to_async(queries.has_run)(instance.pk):
                        newest = log.checkpoints[instance.rank].newest
                        log.splitter(instance.rank, Source.PROGRAM).note_gap(newest or time.time_ns())
                self._collected[key] = instance.pk
                self._any_collected.set()
                return
        except Exception:
            logger.exception("Following the log of %s failed. The sweep will start it again.", key)
            await asyncio.sleep(SWEEP_SECONDS)
            self._failures += 1
        self._forget(key)

    async def _record_collected(self) -> None:
        """Sync the finished logs and record them, which lets their pods go. A thousand may end together."""
        await wait_for_event(self._any_collected, SWEEP_SECONDS if self._collected else None)
        finished, synced = dict(self._collected), set()
        for log in {key.log for key in finished}:
            with logging_errors("The log of job %s cannot be synced", log[0]):
                await asyncio.to_thread(sync, attempt_dir(*log))
                synced.add(log)
        safe = {key: pk for key, pk in finished.items() if key.log in synced}
        await database_sync_to_async(queries.record_collected)(safe)
        for key in safe:
            del self._collected[key]
            self._forget(key)


def _key_of(pod: dict) -> InstanceKey:
    name, pod_labels = pod["metadata"]["name"], pod["metadata"]["labels"]
    return InstanceKey(pod_labels[labels.JOB], int(pod_labels[labels.ATTEMPT]), name)
