"""Keeps a pool's health and its stored node view current. The watcher runs one `monitor` per pool."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing

from channels.db import database_sync_to_async
from django.db import IntegrityError
from django.utils import timezone

from accounts.hints import ahint
from pools.capacity import Node, sources
from pools.capacity.survey import UNFINISHED_PODS, Survey
from pools.installation import installation_id
from pools.kube import AsyncCluster, ClusterError, Refused
from pools.models import Pool
from pools.signals import POOLS_GROUP

logger = logging.getLogger(__name__)

TIMEOUT = 10
HEARTBEAT_SECONDS = 5
RETRY_SECONDS = 2
RIGHTS_RETRY_SECONDS = 30
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 3


async def monitor(pool: Pool, on_change: Callable[[], Awaitable[None]]) -> None:
    """Run until cancelled, awaiting `on_change` whenever the pool's health or free capacity has changed."""
    await _Monitor(pool, on_change).run()


class _Monitor:
    def __init__(self, pool: Pool, on_change: Callable[[], Awaitable[None]]) -> None:
        self.pool = pool
        self.on_change = on_change
        self.recorded: str | None = None  # The pool's problem, as last written.

    async def run(self) -> None:
        while True:
            try:
                await self._follow_until_lost()
            except Exception:
                logger.exception("Monitoring the pool %s failed", self.pool)
                self.recorded = None
            await asyncio.sleep(RETRY_SECONDS)

    async def _follow_until_lost(self) -> None:
        try:
            async with AsyncCluster(self.pool, TIMEOUT) as cluster:
                await _until_one_fails(self._heartbeat(cluster), self._keep_view(cluster))
        except ClusterError as error:
            await self._set_health(error.message)

    async def _heartbeat(self, cluster: AsyncCluster) -> None:
        """The one judge of health: a watch outlives its credentials, and may break for lesser reasons."""
        while True:
            await cluster.read("/api")
            await self._set_health("")
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _keep_view(self, cluster: AsyncCluster) -> None:
        while True:
            survey = await database_sync_to_async(lambda: Survey(self.pool, installation_id()))()
            changed = asyncio.Event()
            nodes = cluster.watch("v1", "Node", labels=survey.selector)
            pods = cluster.watch("v1", "Pod", fields=UNFINISHED_PODS, all_namespaces=True)
            try:
                await _until_one_fails(
                    _follow("Node", nodes, survey, changed),
                    _follow("Pod", pods, survey, changed),
                    self._publish(survey, changed),
                )
            except ClusterError as error:
                forbidden = isinstance(error, Refused) and error.status == 403
                if forbidden:
                    await self._store(None)
                await asyncio.sleep(RIGHTS_RETRY_SECONDS if forbidden else RETRY_SECONDS)

    async def _publish(self, survey: Survey, changed: asyncio.Event) -> None:
        published = None
        while await changed.wait():
            changed.clear()
            started = time.monotonic()
            if (nodes := survey.nodes()) is None:
                continue
            if nodes != published:
                await self._store(published := nodes)
            # On a large, busy cluster, leave most of the time to the logs.
            await asyncio.sleep(min(max(SHORTEST_PAUSE, 10 * (time.monotonic() - started)), LONGEST_PAUSE))

    async def _store(self, nodes: list[Node] | None) -> None:
        if await database_sync_to_async(record_view)(self.pool, nodes):
            await self._announce()

    async def _set_health(self, problem: str) -> None:
        if problem != self.recorded:
            is_news = await database_sync_to_async(record_health)(self.pool, problem)
            self.recorded = problem
            if is_news:
                await self._announce()

    async def _announce(self) -> None:
        await self.on_change()
        await ahint(self.pool.hint_group)
        await ahint(POOLS_GROUP)


def record_view(pool: Pool, nodes: list[Node] | None) -> bool:
    """Returns whether there is anything to announce."""
    try:
        return sources.store(pool, nodes)
    except IntegrityError:
        if Pool.objects.filter(pk=pool.pk).exists():
            raise
        return False  # A monitor outlives its pool by a moment.


def record_health(pool: Pool, problem: str) -> bool:
    """Returns whether this is news. An observation made with settings since replaced is dropped."""
    row = Pool.objects.filter(pk=pool.pk, updated_at=pool.updated_at)
    stored = row.values_list("problem", "unreachable_since").first()
    if stored is None or stored[0] == problem:
        return False
    since = (stored[1] or timezone.now()) if problem else None
    return bool(row.update(reachable=not problem, problem=problem, unreachable_since=since))


async def _follow(kind: str, events: AsyncGenerator, survey: Survey, changed: asyncio.Event) -> None:
    async with aclosing(events):
        async for change, item in events:
            if survey.apply(kind, change, item):
                changed.set()
            del item  # A list holds every pod of the cluster.


async def _until_one_fails(*steps: Coroutine) -> None:
    """Neither `gather` nor a TaskGroup: both can swallow a cancel that comes just as a step fails."""
    tasks = [asyncio.create_task(step) for step in steps]
    try:
        ended, _running = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in ended:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
