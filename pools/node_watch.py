"""Keeps a cluster's stored nodes current. The watcher runs one watch for all the pools of a cluster."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from functools import partial
from http import HTTPStatus

from channels.db import database_sync_to_async

from core.broadcasts import abroadcast
from pools.capacity.clusters import store_nodes
from pools.capacity.node_cache import UNFINISHED_PODS, NodeCache, NodeRow
from pools.kube import AsyncKubeClient, Refused
from pools.models import Pool
from pools.signals import POOLS_GROUP

TIMEOUT = 10
RIGHTS_RETRY_SECONDS = 30
COMPARE_ALL_SECONDS = 60
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 3


class NodeWatch:
    def __init__(
        self, cluster_id: int, pools: list[Pool], installation: str, on_change: Callable[[], Awaitable[None]]
    ) -> None:
        self.cluster_id, self.pools = cluster_id, pools
        self.installation, self.on_change = installation, on_change

    async def follow(self) -> None:
        """Watch with the first of the pools' accounts that may. If none may, the nodes are unknown."""
        for pool in self.pools:
            try:
                await self._follow_as(pool)
            except Refused as refusal:
                if refusal.status != HTTPStatus.FORBIDDEN:
                    raise
        await self._store(None)
        await asyncio.sleep(RIGHTS_RETRY_SECONDS)

    async def _follow_as(self, pool: Pool) -> None:
        node_cache, changed = NodeCache(self.installation), asyncio.Event()
        async with AsyncKubeClient(pool, TIMEOUT) as cluster:
            of_node, of_pod = (partial(node_cache.reduce, kind) for kind in ("Node", "Pod"))
            pods = cluster.watch("v1", "Pod", fields=UNFINISHED_PODS, all_namespaces=True, reduce=of_pod)
            await _until_one_fails(
                _follow("Node", cluster.watch("v1", "Node", reduce=of_node), node_cache, changed),
                _follow("Pod", pods, node_cache, changed),
                self._publish(node_cache, changed),
            )

    async def _publish(self, node_cache: NodeCache, changed: asyncio.Event) -> None:
        compare_all_at = 0.0  # A watcher that was paused may have written older rows.
        while await changed.wait():
            changed.clear()
            started, names = time.monotonic(), node_cache.take_changed()
            if names is None or started >= compare_all_at:
                names, compare_all_at = None, started + COMPARE_ALL_SECONDS
            if (nodes := node_cache.nodes(names)) is None:
                continue
            await self._store(nodes, are_all=names is None)
            # On a large, busy cluster, leave most of the time to the logs.
            await asyncio.sleep(min(max(SHORTEST_PAUSE, 10 * (time.monotonic() - started)), LONGEST_PAUSE))

    async def _store(self, nodes: list[NodeRow] | None, are_all: bool = True) -> None:
        if await database_sync_to_async(store_nodes)(self.cluster_id, nodes, are_all):
            await self.on_change()
            for group in (POOLS_GROUP, *(pool.broadcast_group for pool in self.pools)):
                await abroadcast(group)


async def _follow(kind: str, events: AsyncGenerator, node_cache: NodeCache, changed: asyncio.Event) -> None:
    async with aclosing(events):
        async for change, item in events:
            if change == "SYNC":
                node_cache.replace(kind, item)
            if change == "SYNC" or node_cache.apply(kind, change, item):
                changed.set()


async def _until_one_fails(*steps: Coroutine) -> None:
    # Both `gather` and a TaskGroup can swallow a cancel that comes just as a step fails.
    tasks = [asyncio.create_task(step) for step in steps]
    try:
        ended, _running = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in ended:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
