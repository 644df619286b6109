"""Reading one container's log, over as many connections as it takes."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from enum import Enum, auto

from jobs.logs.collector.kubelet import SECOND, Fragments, Parser, Replay, since
from jobs.logs.collector.scout import Chunks, Scout
from jobs.logs.collector.splitter import Splitter
from jobs.logs.store import Mark, Source
from jobs.logs.store.lines import OWN_PREFIX
from pools.kube import ClusterError, Refused

logger = logging.getLogger(__name__)

# After this much silence a connection is made anew, in case it died unnoticed.
SILENCE_SECONDS = 300.0
# A kubelet that was still behind when it rotated a file may wait at the end of the old one for ever.
SILENCE_AFTER_BURST_SECONDS = 8.0
BURST_BYTES = 1024 * 1024
BEHIND = 2 * SECOND


class Outcome(Enum):
    END_OF_LOG = auto()  # As far as the kubelet knows.
    END_OF_FILE = auto()  # Another may follow.
    BROKEN = auto()
    REFUSED = auto()
    POD_GONE = auto()


class ContainerLog:
    def __init__(
        self,
        connect: Callable[[str | None], Chunks],
        splitter: Splitter,
        position: Mark,
        wait_for_room: Callable[[], Awaitable[None]],
    ) -> None:
        self.position = position
        self.unbroken = False  # The last file was read to its end, so the next one follows without a gap.
        self._connect, self._splitter, self._wait_for_room = connect, splitter, wait_for_room
        self._scout = Scout(lambda: connect(None), position)
        self._is_program = splitter.source == Source.PROGRAM
        self._unscouted = 0
        self._silence = SILENCE_SECONDS

    @property
    def has_next_file(self) -> bool:
        return bool(self._scout.held)

    async def aclose(self) -> None:
        self._splitter.close()
        await self._scout.close()

    async def read(self) -> Outcome:
        """Store what one connection brings."""
        if self._scout.held:
            *_, chunk, chunks = self._scout.held.pop(0)
        else:
            chunk, chunks = b"", self._connect(since(self.position))
        try:
            async with aclosing(chunks):
                outcome = await self._read(chunk, chunks)
        except ClusterError as error:
            logger.info("A log stream ended: %s", error.message)
            outcome = Outcome.BROKEN
            if isinstance(error, Refused):
                outcome = Outcome.POD_GONE if error.status == 404 else Outcome.REFUSED
        self.unbroken = outcome in (Outcome.END_OF_LOG, Outcome.END_OF_FILE)
        return outcome

    async def _read(self, chunk: bytes | None, chunks: Chunks) -> Outcome:
        parser, replay = Parser(), Replay(self.position)
        self._silence = SILENCE_SECONDS
        try:
            while chunk is not None:
                fragments, jumped = await self._scout.keep_order(*replay.sift(*parser.feed(chunk)))
                self._take(replay, fragments)
                if jumped:
                    return Outcome.END_OF_FILE
                await self._wait_for_room()
                async with asyncio.timeout(self._silence):
                    chunk = await anext(chunks, None)
        except TimeoutError:
            if self._silence == SILENCE_SECONDS:
                return Outcome.BROKEN
        finally:
            self._take(replay, self._scout.release())
        self._take(replay, replay.sift(*parser.finish()))
        if self._is_program:  # What an init container holds back is older than a later container's lines.
            self._take(replay, replay.finish())
        if parser.complaint:
            logger.info("A node could not serve a log: %r", parser.complaint)
            return Outcome.REFUSED
        return Outcome.END_OF_LOG if chunk is None else Outcome.END_OF_FILE

    def _take(self, replay: Replay, fragments: Fragments) -> None:
        texts, times = fragments
        if not texts:
            return
        if self._is_program and self._follows_gap(replay, texts[0]):
            self._splitter.note_gap(times[0])
        self.unbroken = True
        self.position.advance(self._splitter.source, texts, times)
        self._splitter.add(texts, times)
        self._splitter.show_progress()
        self._unscouted += sum(map(len, texts))
        if self._unscouted >= BURST_BYTES and time.time_ns() - times[-1] > BEHIND:
            self._unscouted, self._silence = 0, SILENCE_AFTER_BURST_SECONDS
            self._scout.look_out()

    def _follows_gap(self, replay: Replay, text: bytes) -> bool:
        if self.position.source == Source.FETCH:  # Nothing of this container yet: the wrapper speaks first.
            return not text.startswith(OWN_PREFIX[: len(text)])
        return not (self.unbroken or replay.found_place)
