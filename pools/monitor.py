"""Keeps a pool's health current, and finds out which cluster it is on. The watcher runs one for each pool."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from itertools import count

from channels.db import database_sync_to_async
from django.utils import timezone

from core.broadcasts import abroadcast
from core.languages import gettext as _
from core.languages import in_every_language
from core.loop_lag import LoopLag
from pools import connection, fencing, limit_range
from pools.capacity import clusters
from pools.kube import AsyncKubeClient, ClusterError, Refused, Throttled, Unreachable, paths
from pools.models import Pool
from pools.namespaces import records
from pools.signals import POOLS_GROUP

logger = logging.getLogger(__name__)

TIMEOUT = 10
HEARTBEAT_SECONDS = 5
BEATS_BETWEEN_DRY_RUNS = 12
NAMESPACE_SECONDS = 10
NAMESPACE_CHECKS_BETWEEN_DRY_RUNS = 6
RETRY_SECONDS = 2
MOST_RECHECKS = 3
THROTTLED_SECONDS = 300  # A cluster that lets no check through for this long can run no job either.


async def monitor(pool: Pool, on_change: Callable[[], Awaitable[None]]) -> None:
    """Run until cancelled, awaiting `on_change` whenever the pool's health has changed."""
    await _Monitor(pool, on_change).run()


async def monitor_namespace(pool: Pool, name: str, on_change: Callable[[], Awaitable[None]]) -> None:
    """Do the same for a grant's namespace, until a check fails. The pool's own monitor reports an outage."""
    for beat in count():
        if await _in_thread(records.refresh, pool, name, beat % NAMESPACE_CHECKS_BETWEEN_DRY_RUNS == 0):
            await on_change()
        await asyncio.sleep(NAMESPACE_SECONDS)


class _Monitor:
    def __init__(self, pool: Pool, on_change: Callable[[], Awaitable[None]]) -> None:
        self.pool = pool
        self.on_change = on_change
        self.recorded: str | None = None  # The pool's problem, as last written.
        self.fence_name = ""
        self.fence: dict | None = None  # The fencing ConfigMap, as last found to be ours.
        self.healthy_at = time.monotonic()

    async def run(self) -> None:
        while True:
            try:
                await self._follow_until_lost()
            except Exception:
                logger.exception("Monitoring the pool %s failed", self.pool)
                self.recorded = None
            await asyncio.sleep(RETRY_SECONDS)

    async def _follow_until_lost(self) -> None:
        """Check the cluster regularly until it fails.

        Only this decides the pool's health: a watch outlives its credentials, and may break for lesser
        reasons.
        """
        self.fence_name = await database_sync_to_async(fencing.config_map_name)()
        try:
            async with AsyncKubeClient(self.pool, TIMEOUT) as cluster:
                await self._check_despite_lag(cluster)
                await _in_thread(join_cluster, self.pool)
                for beat in count():
                    if beat % BEATS_BETWEEN_DRY_RUNS == 0:
                        await _in_thread(record_namespace_defaults, self.pool)
                    self.healthy_at = time.monotonic()
                    await self._set_health(None)
                    await asyncio.sleep(HEARTBEAT_SECONDS)
                    await self._check_despite_lag(cluster)
        except Throttled as error:
            logger.warning("Pool %s: %s", self.pool, error)
            if time.monotonic() - self.healthy_at >= THROTTLED_SECONDS:
                await self._set_health(error)
            await asyncio.sleep(error.retry_after)
        except ClusterError as error:
            await self._set_health(error)

    async def _check_despite_lag(self, cluster: AsyncKubeClient) -> None:
        """Check again after a failure that this process may have caused, by being frozen or overloaded."""
        for _recheck in range(MOST_RECHECKS):
            with LoopLag() as lag:
                try:
                    await self._check(cluster)
                    return
                except Unreachable:
                    if lag.seconds < TIMEOUT / 4:
                        raise
        await self._check(cluster)

    async def _check(self, cluster: AsyncKubeClient) -> None:
        try:
            await cluster.read(paths.with_query(paths.resource("v1", "Pod", cluster.namespace), limit=1))
            fence = await cluster.get("v1", "ConfigMap", self.fence_name)
        except Refused as refusal:
            message = _("The account may not work in namespace %(namespace)s: %(reason)s")
            raise ClusterError(
                message % {"namespace": cluster.namespace, "reason": refusal.message}
            ) from refusal
        if fence and fence != self.fence:
            self.fence = await _in_thread(fencing.verify, connection.for_page(self.pool))
        await _in_thread(records.verify_fences, self.pool)

    async def _set_health(self, error: ClusterError | None) -> None:
        problem = error.message if error else ""
        if problem != self.recorded:
            is_news = await database_sync_to_async(record_health)(self.pool, error)
            self.recorded = problem
            if is_news:
                await self.on_change()
                await abroadcast(self.pool.broadcast_group)
                await abroadcast(POOLS_GROUP)


def join_cluster(pool: Pool) -> None:
    identity = connection.identify(pool)
    if not Pool.objects.filter(pk=pool.pk, cluster__identity=identity).exists():
        clusters.join(pool, identity, connection.first_view(pool))


def record_namespace_defaults(pool: Pool) -> None:
    if (defaults := limit_range.defaults(connection.for_page(pool))) is not None:
        row = Pool.objects.filter(pk=pool.pk, updated_at=pool.updated_at)
        if row.values_list("namespace_defaults", flat=True).first() != defaults:
            row.update(namespace_defaults=defaults)


def record_health(pool: Pool, error: ClusterError | None) -> bool:
    """Return whether this is news. An observation made with settings since replaced is dropped."""
    row = Pool.objects.filter(pk=pool.pk, updated_at=pool.updated_at)
    problem = in_every_language(error.message) if error else ""
    stored = row.values_list("problem", "unreachable_since").first()
    if stored is None or stored[0] == problem:
        return False
    since = (stored[1] or timezone.now()) if error else None
    superseded = isinstance(error, fencing.Superseded)
    return bool(
        row.update(reachable=not error, problem=problem, unreachable_since=since, superseded=superseded)
    )


def _in_thread(call: Callable, *args: object) -> Awaitable:
    """Run a call to the database and a cluster in its own thread, so that it holds up no other."""
    return database_sync_to_async(call, thread_sensitive=False)(*args)
