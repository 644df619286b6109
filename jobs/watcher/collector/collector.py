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

from channels.db import database_sync_to_async

from core.resilience import logging_errors
from jobs.lifecycle.drivers.local import instance_dir
from jobs.logs.store import Fenced, Source, attempt_dir, sync
from jobs.models import health
from jobs.watcher.collector import queries
from jobs.watcher.collector.lag import report_lag
from jobs.watcher.collector.maintenance import LogKey, LogMaintenance
from jobs.watcher.collector.open_logs import LogSettings, OpenLog, OpenLogs
from jobs.watcher.collector.pod import PodFollower
from jobs.watcher.collector.process import any_process_waits_for_room, follow_process
from jobs.watcher.collector.queries import InstanceKey, UncollectedInstance
from jobs.watcher.disk import long_on_disk, on_disk
from jobs.watcher.leases import Leases
from jobs.watcher.loops import BatchedQuery, paced, repeat, wait_for_event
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

    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._maintenance = LogMaintenance(leases.has_job)
        self._logs = OpenLogs(self._maintenance, self._settings_of, self._fenced)
        self.printed_at = self._logs.printed_at
        self._find_instance = BatchedQuery(database_sync_to_async(queries.find_uncollected))
        self._find_settings = BatchedQuery(database_sync_to_async(queries.find_settings))
        self._tasks: dict[InstanceKey, asyncio.Task] = {}
        # Of other watchers' jobs too, so that taking those over needs no new list.
        self._pods: dict[InstanceKey, PodFollower] = {}
        # By pool and namespace, and by when the settings changed. An older client's streams may still run.
        self._clients: dict[tuple[str, str], dict[datetime, AsyncKubeClient]] = defaultdict(dict)
        self._collected: dict[InstanceKey, int] = {}  # Instance IDs that the database has yet to hear of.
        self._any_collected = asyncio.Event()
        self._sweep_wanted = asyncio.Event()
        # The first sweep covers released attempts too, and so does the next after a follower was lost.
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
                group.create_task(repeat(partial(report_lag, self._streams_wait), 0))
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            for clients in self._clients.values():
                await asyncio.gather(*(client.close() for client in clients.values()))

    def pod_seen(self, pool: Pool, namespace: str, pod: dict) -> None:
        self._follow_pod(key := _key_of(pod), pool, namespace).update(pod)
        self._start(key, self._pods[key].follow)

    def pod_gone(self, pod: dict) -> None:
        if follower := self._pods.get(key := _key_of(pod)):
            if "spec" in pod:  # Of a pod that went unseen, only the name is known.
                follower.update(pod)
            follower.pod_gone()
            if key not in self._tasks:
                del self._pods[key]

    def sweep_now(self) -> None:
        self._sweep_wanted.set()

    def shards_changed(self) -> None:
        self._drop(lambda key: not self._leases.has_job(key.job_id))
        for key, follower in self._pods.items():
            self._start(key, follower.follow)
        self._maintenance.shards_changed()
        self._failures += 1
        self.sweep_now()

    def _streams_wait(self) -> bool:
        return any(each.is_crowded for clients in self._clients.values() for each in clients.values())

    async def _sweep(self) -> None:
        """Start the followers that no watch has started, end those that none has ended, and then wait."""
        followed = set(self._tasks)  # Before the query, so that one which ends meanwhile is not begun again.
        if self._logs.any_stalled or await on_disk(any_process_waits_for_room):
            await database_sync_to_async(health.beat)(health.LOGS_STALLED)
        failures = self._failures
        uncollected = await database_sync_to_async(queries.list_uncollected, thread_sensitive=False)(
            failures != self._swept_failures
        )
        self._swept_failures = failures
        for key in (followed & self._pods.keys()) - uncollected.keys():
            self._pods[key].pod_gone()
        namespaces: Namespaces = {}
        for key in uncollected.keys() - followed:
            if self._leases.has_job(key.job_id) and key not in self._tasks:
                with logging_errors("The log of %s could not be followed", key):
                    await self._follow_if_started(key, uncollected[key], namespaces)
        await wait_for_event(self._sweep_wanted, paced(SWEEP_SECONDS, len(uncollected)))

    async def _follow_if_started(
        self, key: InstanceKey, instance: UncollectedInstance, namespaces: Namespaces
    ) -> None:
        if instance.pool.local:
            folder = instance_dir(key.job_id, key.attempt, instance.rank)
            if instance.over or await on_disk((folder / "pid").exists):
                self._start(key, partial(follow_process, folder))
        elif instance.over or instance.started:
            if key.log not in namespaces:
                namespaces[key.log] = await database_sync_to_async(queries.namespaces_of)(*key.log)
            self._start(
                key, self._follow_pod(key, instance.pool, namespaces[key.log][instance.pool.name]).follow
            )

    def _follow_pod(self, key: InstanceKey, pool: Pool, namespace: str) -> PodFollower:
        """Return a pod's follower, and have all of the pool's use its newest settings."""
        clients = self._clients[pool.name, namespace]
        if pool.updated_at not in clients:
            clients[pool.updated_at] = AsyncKubeClient(pool, namespace=namespace)
        if key not in self._pods:
            self._pods[key] = PodFollower(lambda: clients[max(clients)], key.name)
        return self._pods[key]

    def _start(self, key: InstanceKey, follow: Follow) -> None:
        if key not in self._tasks and self._leases.has_job(key.job_id):
            self._tasks[key] = asyncio.create_task(self._collect(key, follow))

    def _forget(self, key: InstanceKey) -> None:
        del self._tasks[key]
        self._pods.pop(key, None)

    def _drop(self, is_lost: Callable[[InstanceKey], bool]) -> None:
        """Stop the followers whose logs are now another writer's."""
        for key in [key for key in self._tasks if is_lost(key) and key not in self._collected]:
            self._tasks.pop(key).cancel()
            if key in self._pods and self._pods[key].gone:
                del self._pods[key]

    def _fenced(self, log: LogKey) -> None:
        logger.warning("Another writer has taken over the log of job %s.", log[0])
        self._drop(lambda key: key.log == log)
        self._failures += 1

    async def _settings_of(self, log: LogKey) -> LogSettings:
        if not (settings := await self._find_settings(log)):
            raise LookupError(f"Attempt {log[1]} of job {log[0]} cannot be read.")
        await self._leases.wait_until_sure()  # Or opening the log could fence off its rightful writer.
        return settings

    async def _collect(self, key: InstanceKey, follow: Follow) -> None:
        try:
            if instance := await self._find_instance(key):
                async with self._logs.open(key.log) as log:
                    found = await follow(log, instance.rank)
                    if not found and await database_sync_to_async(queries.has_run)(instance.pk):
                        newest = log.checkpoints[instance.rank].newest
                        log.splitter(instance.rank, Source.PROGRAM).note_gap(newest or time.time_ns())
                self._collected[key] = instance.pk
                self._any_collected.set()
                return
        except Fenced:
            self._fenced(key.log)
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

        async def make_durable(log: LogKey) -> None:
            with logging_errors("The log of job %s cannot be synced", log[0]):
                await long_on_disk(sync, attempt_dir(*log))
                synced.add(log)

        await asyncio.gather(*map(make_durable, {key.log for key in finished}))
        safe = {key: pk for key, pk in finished.items() if key.log in synced}
        await database_sync_to_async(queries.record_collected)(safe)
        for key in safe:
            del self._collected[key]
            self._forget(key)


def _key_of(pod: dict) -> InstanceKey:
    name, pod_labels = pod["metadata"]["name"], pod["metadata"]["labels"]
    return InstanceKey(pod_labels[labels.JOB], int(pod_labels[labels.ATTEMPT]), name)
