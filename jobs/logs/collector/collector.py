"""Keeps one follower running for every instance whose log is not yet stored to its end."""

import asyncio
import logging
import resource
from contextlib import suppress

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async
from django.db import DatabaseError

from jobs.lifecycle.local import instance_dir
from jobs.logs import stalls
from jobs.logs.collector import ledger
from jobs.logs.collector.desk import Desk
from jobs.logs.collector.followers import Follower, PodFollower, ProcessFollower
from jobs.logs.collector.ledger import Key, Owed
from jobs.logs.collector.upkeep import Upkeep
from pools import labels
from pools.kube import AsyncCluster
from pools.models import Pool

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0


class Collector:
    """Its methods are for the event loop's thread, and may be called any number of times."""

    def __init__(self) -> None:
        self.desk = Desk(Upkeep())
        self._followers: dict[Key, Follower] = {}
        self._pools: dict[str, Pool] = {}
        self._clusters: dict[str, AsyncCluster] = {}
        self._retired_clusters: list[AsyncCluster] = []  # Streams that they opened may still run.
        self._tasks: set[asyncio.Task] = set()
        self._drained: dict[Key, int] = {}  # Instance IDs that the database has yet to hear of.
        self._any_drained = asyncio.Event()

    async def run(self) -> None:
        # Every container needs a connection, and the usual soft limit is 1,024 open files.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self.desk.run())
                group.create_task(self.desk.upkeep.run())
                group.create_task(self._record_drained())
                group.create_task(self._sweep_regularly())
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            for cluster in (*self._clusters.values(), *self._retired_clusters):
                await cluster.close()

    def pod_seen(self, pool: Pool, pod: dict) -> None:
        self._know(pool)
        key = _key_of(pod)
        if key not in self._followers:
            self._start(key, PodFollower(lambda: self._clusters[pool.name], key.pod))
        if isinstance(follower := self._followers[key], PodFollower):
            follower.update(pod)

    def pod_gone(self, pool: Pool, pod: dict) -> None:
        follower = self._followers.get(_key_of(pod))
        if isinstance(follower, PodFollower):
            if "spec" in pod:  # Of a pod that went unseen, only the name is known.
                follower.update(pod)
            follower.leave()

    def process_seen(self, job_id: str, attempt: int, rank: int) -> None:
        key = Key(job_id, attempt, rank=rank)
        if key not in self._followers:
            self._start(key, ProcessFollower(instance_dir(job_id, attempt, rank)))

    def _know(self, pool: Pool) -> None:
        known = self._pools.get(pool.name)
        if known is None or known.updated_at < pool.updated_at:
            if known:
                self._retired_clusters.append(self._clusters[pool.name])
            self._pools[pool.name], self._clusters[pool.name] = pool, AsyncCluster(pool)

    def _start(self, key: Key, follower: Follower) -> None:
        self._followers[key] = follower
        task = asyncio.create_task(self._follow(key, follower))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _follow(self, key: Key, follower: Follower) -> None:
        try:
            # This keeps the connection open, for a thousand pods come at once. The sweep renews it.
            if instance := await sync_to_async(ledger.undrained_instance)(key):
                async with self.desk.open(key.job_id, key.attempt) as log:
                    await follower.follow(log, instance.rank)
                self._drained[key] = instance.pk
                self._any_drained.set()
                return
        except Exception:
            logger.exception("Following the log of %s failed. The sweep will start it again.", key)
            await asyncio.sleep(SWEEP_SECONDS)
        del self._followers[key]

    async def _record_drained(self) -> None:
        """In batches, since a thousand instances end together."""
        while await self._any_drained.wait():
            self._any_drained.clear()
            drained = dict(self._drained)
            try:
                await database_sync_to_async(ledger.record_drained)(drained)
            except DatabaseError:
                logger.exception("The log collector could not write to the database.")
                self._any_drained.set()
                await asyncio.sleep(SWEEP_SECONDS)
                continue
            for key in drained:
                del self._drained[key], self._followers[key]

    async def _sweep_regularly(self) -> None:
        """Start the followers that nobody asked for, as after a restart, and end those that nobody ended."""
        first = True
        while True:
            followed = dict(self._followers)
            try:
                if any(log.stalled for log in self.desk.logs.values()):
                    await database_sync_to_async(stalls.report)()
                owed = await database_sync_to_async(ledger.owed)(released_too=first)
            except DatabaseError:
                logger.exception("The log collector could not reach the database.")
            else:
                first = False
                for key in followed.keys() - owed.keys():
                    followed[key].leave()
                for key, instance in owed.items():
                    self._see_to(key, instance, followed.get(key))
            await asyncio.sleep(SWEEP_SECONDS)

    def _see_to(self, key: Key, instance: Owed, follower: Follower | None) -> None:
        if follower and instance.over and not key.pod:
            follower.leave()
        if follower or key in self._followers or not (instance.started or instance.over):
            return
        if key.pod:
            self._know(instance.pool)
            self._start(
                key, PodFollower(lambda: self._clusters[instance.pool.name], key.pod, instance.started)
            )
        else:
            self._start(
                key, ProcessFollower(instance_dir(key.job_id, key.attempt, instance.rank), instance.started)
            )


def _key_of(pod: dict) -> Key:
    metadata = pod["metadata"]
    return Key(metadata["labels"][labels.JOB], int(metadata["labels"][labels.ATTEMPT]), pod=metadata["name"])
