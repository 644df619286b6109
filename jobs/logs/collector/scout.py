"""Saves a burst from rotation.

The kubelet serves only a container's current log file, and far more slowly than a program can write. While
an old file is still being read, the next may be rotated away too. But an open connection keeps its file, so
a reader that has fallen behind opens one to each new file that it sees, and reads them in turn.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import NamedTuple

from jobs.logs.collector.kubelet import Parser
from jobs.logs.store import Mark
from pools.kube import ClusterError

Chunks = AsyncGenerator[bytes]

# A kubelet rotates a log at most every ten seconds.
LOOK_EVERY_SECONDS = 3.0
LOOK_FOR_SECONDS = 10.0
MAX_HELD_FILES = 32


class HeldFile(NamedTuple):
    starts_at: int
    first_chunk: bytes
    chunks: Chunks


class Scout:
    def __init__(self, open_current_file: Callable[[], Chunks], position: Mark) -> None:
        self.held: list[HeldFile] = []
        self._open = open_current_file
        self._position = position
        self._until = 0.0
        self._task: asyncio.Task | None = None

    def look_out(self) -> None:
        self._until = time.monotonic() + LOOK_FOR_SECONDS
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_looking())

    async def drop_first(self) -> None:
        await self.held.pop(0).chunks.aclose()

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        while self.held:
            await self.drop_first()

    async def _keep_looking(self) -> None:
        while time.monotonic() < self._until:
            if len(self.held) < MAX_HELD_FILES:
                with suppress(ClusterError, TimeoutError, StopAsyncIteration):
                    await self._look()
            await asyncio.sleep(LOOK_EVERY_SECONDS)

    async def _look(self) -> None:
        chunks, parser, start = self._open(), Parser(), b""
        times: list[int] = []
        try:
            async with asyncio.timeout(LOOK_FOR_SECONDS):
                while not times:
                    chunk = await anext(chunks)
                    start += chunk
                    times = parser.feed(chunk)[1]
            if times[0] > max([self._position.newest, *(file.starts_at for file in self.held)]):
                self.held.append(HeldFile(times[0], start, chunks))
        finally:
            if not self.held or self.held[-1].chunks is not chunks:
                await chunks.aclose()
