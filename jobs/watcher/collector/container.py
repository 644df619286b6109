"""Reads one container's log, over as many connections as it takes.

The kubelet serves only the current log file, and far more slowly than a program can write. While an old file
is still being read, the next may be rotated away too. But an open connection keeps its file, so a reader that
has fallen behind prefetches: it opens a connection to each new file that it sees, and reads them in turn.
"""

import asyncio
import logging
import re
import time
from bisect import bisect_right
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from enum import Enum, auto
from typing import NamedTuple

from jobs.logs.store import LogCheckpoint, Source
from jobs.logs.store.lines import OWN_PREFIX
from jobs.watcher.collector.kubelet import SECOND, Fragments, StreamDecoder, since
from jobs.watcher.collector.open_logs import OpenLog
from jobs.watcher.collector.splitter import Splitter
from pools.kube import ClusterError, Refused

logger = logging.getLogger(__name__)

Chunks = AsyncGenerator[bytes]

# After this much silence a connection is made anew, in case it died unnoticed.
SILENCE_SECONDS = 300.0
# A kubelet that was still behind when it rotated a file may wait at the end of the old one for ever.
SILENCE_AFTER_BURST_SECONDS = 8.0
BURST_BYTES = 1024 * 1024
BEHIND = 2 * SECOND
# A kubelet rotates a log at most every ten seconds.
PREFETCH_EVERY_SECONDS, PREFETCH_FOR_SECONDS = 3.0, 10.0
MAX_PREFETCHED_FILES = 32
MAX_HEAD_BYTES = 256 * 1024
# The last lines of one file may be newer than the first of the next, but not by this much.
FILES_OVERLAP = SECOND
# The wrapper's. A replacement's log begins with it, after the lost instance's.
FIRST_LINE = re.compile(re.escape(OWN_PREFIX) + rb"\S+ is starting\.\n")


class StreamEnd(Enum):
    END_OF_LOG = auto()  # As far as the kubelet knows.
    END_OF_FILE = auto()  # Another may follow.
    BROKEN = auto()
    REFUSED = auto()
    FORBIDDEN = auto()
    POD_GONE = auto()


class PrefetchedFile(NamedTuple):
    first_text: bytes
    first_times: list[int]  # Of two lines: the first has no time of its own when it continues another file's.
    first_chunk: bytes
    chunks: Chunks


class ContainerLog:
    def __init__(
        self, connect: Callable[[str | None], Chunks], log: OpenLog, splitter: Splitter, at: LogCheckpoint
    ) -> None:
        self._connect, self._log, self._splitter, self.checkpoint = connect, log, splitter, at
        self.prefetched: list[PrefetchedFile] = []
        self.fell_behind = False  # On the last connection, and so far that its file may have been rotated.
        self._unbroken = False  # The last file was read to its end, so the next one follows without a gap.
        self._burst_bytes = 0
        self._prefetch_until = 0.0
        self._prefetching: asyncio.Task | None = None

    async def aclose(self) -> None:
        if self._prefetching:
            self._prefetching.cancel()
        while self.prefetched:
            await self.prefetched.pop().chunks.aclose()

    async def read(self) -> StreamEnd:
        """Store what one connection brings, and return how it ended."""
        if self.prefetched:
            _text, _times, chunk, chunks = self.prefetched.pop(0)
        else:
            chunk, chunks = b"", self._connect(since(self.checkpoint))
        try:
            async with aclosing(chunks):
                end = await self._read(chunk, chunks)
        except ClusterError as error:
            logger.info("A log stream ended: %s", error.message)
            end = StreamEnd.BROKEN
            if isinstance(error, Refused):
                end = {403: StreamEnd.FORBIDDEN, 404: StreamEnd.POD_GONE}.get(error.status, StreamEnd.REFUSED)
        self._unbroken = end in (StreamEnd.END_OF_LOG, StreamEnd.END_OF_FILE)
        return end

    async def _read(self, chunk: bytes | None, chunks: Chunks) -> StreamEnd:
        decoder, self.fell_behind = StreamDecoder(self.checkpoint), False
        held: Fragments = [], []  # While files are prefetched, a line waits until it is known what follows.
        try:
            while chunk is not None:
                texts, times = decoder.feed(chunk)
                if self.prefetched or held[0]:
                    texts, times, held = held[0] + texts, held[1] + times, ([], [])
                    if (count := await self._find_jump(texts, times)) is not None:
                        self._store(decoder, texts[:count], times[:count])
                        return StreamEnd.END_OF_FILE
                    if self.prefetched and texts:
                        held = [texts.pop()], [times.pop()]
                self._store(decoder, texts, times)
                await self._log.wait_for_room()
                silence = SILENCE_AFTER_BURST_SECONDS if self.fell_behind else SILENCE_SECONDS
                async with asyncio.timeout(silence):
                    chunk = await anext(chunks, None)
        except TimeoutError:
            if not self.fell_behind:
                return StreamEnd.BROKEN
        finally:
            self._store(decoder, *held)
        self._store(decoder, *decoder.finish())
        if self._splitter.source == Source.PROGRAM:  # An init container's are older than what is stored.
            self._store(decoder, *decoder.take_undecided())
        if decoder.node_error:
            logger.info("A node could not serve a log: %r", decoder.node_error)
            return StreamEnd.REFUSED
        return StreamEnd.END_OF_LOG if chunk is None else StreamEnd.END_OF_FILE

    def _store(self, decoder: StreamDecoder, texts: list[bytes], times: list[int]) -> None:
        if not texts:
            return
        if self._splitter.source == Source.PROGRAM and self._follows_gap(decoder, texts[0]):
            self._splitter.note_gap(times[0])
        self._unbroken = True
        self.checkpoint.advance(self._splitter.source, texts, times)
        self._splitter.add(texts, times)
        self._splitter.show_progress()
        self._burst_bytes += sum(map(len, texts))
        if self._burst_bytes >= BURST_BYTES and time.time_ns() - times[-1] > BEHIND:
            self._burst_bytes, self.fell_behind = 0, True
            self._prefetch_until = time.monotonic() + PREFETCH_FOR_SECONDS
            if self._prefetching is None or self._prefetching.done():
                self._prefetching = asyncio.create_task(self._keep_prefetching())

    def _follows_gap(self, decoder: StreamDecoder, text: bytes) -> bool:
        if self.checkpoint.source == Source.FETCH:  # Nothing of this container yet: the wrapper speaks first.
            return not text.startswith(OWN_PREFIX[: len(text)])
        return not (self._unbroken or decoder.found_checkpoint or FIRST_LINE.fullmatch(text))

    async def _find_jump(self, texts: list[bytes], times: list[int]) -> int | None:
        """Return how many lines came before the connection jumped over a prefetched file, if it did.

        At the end of a file, a connection may move on by itself: to the next file, or past it to the newest.
        """
        while self.prefetched and not set(self.prefetched[0].first_times).isdisjoint(times):
            await self.prefetched.pop(0).chunks.aclose()
        if not self.prefetched:
            return None
        count = bisect_right(times, self.prefetched[0].first_times[0] + FILES_OVERLAP)
        if count == len(times):
            return None
        # If the old file ended within a line, the kubelet has joined the newest file's first words to it.
        await self._prefetch()
        for file in self.prefetched:
            if count and file.first_times[0] < file.first_times[1] == times[count]:
                texts[count - 1] = texts[count - 1].removesuffix(file.first_text)
        return count

    async def _keep_prefetching(self) -> None:
        while time.monotonic() < self._prefetch_until:
            await self._prefetch()
            await asyncio.sleep(PREFETCH_EVERY_SECONDS)

    async def _prefetch(self) -> None:
        """Open the current file, and keep the connection if it is newer than all that is read or kept."""
        if len(self.prefetched) >= MAX_PREFETCHED_FILES:
            return
        chunks, head = self._connect(None), b""
        try:
            async with asyncio.timeout(PREFETCH_FOR_SECONDS):
                while head.count(b"\n") < 2 and len(head) < MAX_HEAD_BYTES:
                    head += await anext(chunks)
            texts, times = StreamDecoder(LogCheckpoint()).feed(head)
            newest = max([self.checkpoint.newest, *(file.first_times[0] for file in self.prefetched)])
            if times and times[0] > newest:
                second_time = times[1] if len(times) > 1 else times[0]
                self.prefetched.append(PrefetchedFile(texts[0], [times[0], second_time], head, chunks))
        except (ClusterError, TimeoutError, StopAsyncIteration):
            pass
        finally:
            if not self.prefetched or self.prefetched[-1].chunks is not chunks:
                await chunks.aclose()
