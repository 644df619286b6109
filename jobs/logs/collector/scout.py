"""Saves a burst from rotation.

The kubelet serves only a container's current log file, and far more slowly than a program can write. While
an old file is still being read, the next may be rotated away too. But an open connection keeps its file, so
a reader that has fallen behind opens one to each new file that it sees, and reads them in turn.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from jobs.logs.collector.kubelet import SECOND, Fragments, Parser
from jobs.logs.store import Mark
from pools.kube import ClusterError

Chunks = AsyncGenerator[bytes]

# A kubelet rotates a log at most every ten seconds.
LOOK_EVERY_SECONDS = 3.0
LOOK_FOR_SECONDS = 10.0
MAX_HELD_FILES = 32
MAX_HEAD_BYTES = 256 * 1024
# The last lines of one file may be newer than the first of the next, but not by this much.
FILES_OVERLAP = SECOND


class HeldFile(NamedTuple):
    first_text: bytes
    first_times: list[int]  # Of two lines: the first has no time of its own when it continues another file's.
    first_chunk: bytes
    chunks: Chunks


class Scout:
    def __init__(self, open_current_file: Callable[[], Chunks], position: Mark) -> None:
        self.held: list[HeldFile] = []
        self._open = open_current_file
        self._position = position
        self._until = 0.0
        self._task: asyncio.Task | None = None
        self._doubtful: Fragments = [], []

    def look_out(self) -> None:
        self._until = time.monotonic() + LOOK_FOR_SECONDS
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_looking())

    async def keep_order(self, texts: list[bytes], times: list[int]) -> tuple[Fragments, bool]:
        """What may be stored of a connection's lines, and whether it has jumped over a held file.

        At the end of a file, a connection may move on by itself: to the next file, or past it to the newest.
        """
        earlier_texts, earlier_times = self.release()
        texts, times = earlier_texts + texts, earlier_times + times
        while self.held and not set(self.held[0].first_times).isdisjoint(times):
            await self.held.pop(0).chunks.aclose()
        if not self.held:
            return (texts, times), False
        count = bisect_right(times, self.held[0].first_times[0] + FILES_OVERLAP)
        if count == len(times):
            self._doubtful = texts[-1:], times[-1:]
            return (texts[:-1], times[:-1]), False
        # If the old file ended within a line, the kubelet has joined the newest file's first words to it.
        await self._look()
        for file in self.held:
            if count and file.first_times[0] < file.first_times[1] == times[count]:
                texts[count - 1] = texts[count - 1].removesuffix(file.first_text)
        return (texts[:count], times[:count]), True

    def release(self) -> Fragments:
        """The last line that `keep_order` saw, which it keeps until it knows what follows."""
        doubtful, self._doubtful = self._doubtful, ([], [])
        return doubtful

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
        while self.held:
            await self.held.pop().chunks.aclose()

    async def _keep_looking(self) -> None:
        while time.monotonic() < self._until:
            await self._look()
            await asyncio.sleep(LOOK_EVERY_SECONDS)

    async def _look(self) -> None:
        if len(self.held) >= MAX_HELD_FILES:
            return
        chunks, start = self._open(), b""
        try:
            async with asyncio.timeout(LOOK_FOR_SECONDS):
                while start.count(b"\n") < 2 and len(start) < MAX_HEAD_BYTES:
                    start += await anext(chunks)
            texts, times = Parser().feed(start)
            if times and times[0] > max(
                [self._position.newest, *(file.first_times[0] for file in self.held)]
            ):
                self.held.append(HeldFile(texts[0], (times * 2)[:2], start, chunks))
        except (ClusterError, TimeoutError, StopAsyncIteration):
            pass
        finally:
            if not self.held or self.held[-1].chunks is not chunks:
                await chunks.aclose()
