"""A follower stores one instance's output, from where the store ends to the last byte."""

import asyncio
import mmap
import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from jobs.lifecycle.local import is_running
from jobs.logs.collector.container import ContainerLog, Outcome
from jobs.logs.collector.desk import OpenLog
from jobs.logs.collector.splitter import Splitter
from jobs.logs.store import Mark, Source
from jobs.render.labels import GATE, GATED
from pools.kube import AsyncCluster, ClusterError

READ_BYTES = 256 * 1024
TRIM_BYTES = 8 * 1024 * 1024
POLL_SECONDS = (0.01, 0.25)
FRAME_SECONDS = 0.5
RETRY_SECONDS = (0.1, 5.0)
# How often to ask again for the log of an ended container that its node will not serve.
MAX_REFUSALS = 6


class Follower:
    def __init__(self, known_to_have_run: bool) -> None:
        self.gone = False
        self._known_to_have_run = known_to_have_run  # If so, finding no output means that it was lost.
        self._news = asyncio.Event()

    def leave(self) -> None:
        """The instance is no more: take what can still be had, and end."""
        self.gone = True
        self._news.set()

    async def follow(self, log: OpenLog, rank: int) -> None:
        raise NotImplementedError

    async def _pause(self, seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._news.wait()
        self._news.clear()


class ProcessFollower(Follower):
    """Reads the file that a local instance prints to."""

    def __init__(self, directory: Path, known_to_have_run: bool = False) -> None:
        super().__init__(known_to_have_run)
        self.directory = directory

    async def follow(self, log: OpenLog, rank: int) -> None:
        mark = log.writer.marks[rank]
        source = Source.FETCH if mark.source == Source.FETCH else Source.PROGRAM
        splitter = Splitter(log.writer, rank, source, wrapper_follows=True)
        while not (self.directory / "pid").exists() and not self.gone:
            await self._pause(POLL_SECONDS[1])
        try:
            file = (self.directory / "output").open("r+b", buffering=0)
        except FileNotFoundError:
            if self._known_to_have_run:
                splitter.note_gap(time.time_ns())
            return
        with file:
            file.seek(mark.size)
            await self._read_to_the_end(file, splitter, log)
            if os.fstat(file.fileno()).st_mode & stat.S_IXUSR:  # The wrapper's sign that the end is missing.
                splitter.note_gap(time.time_ns())
        splitter.close()

    async def _read_to_the_end(self, file: BinaryIO, splitter: Splitter, log: OpenLog) -> None:
        pause, next_frame, next_trim, ended = POLL_SECONDS[0], 0.0, TRIM_BYTES, False
        while True:
            data = file.read(READ_BYTES)
            texts = BytesIO(data).readlines()
            splitter.add(texts, [os.fstat(file.fileno()).st_mtime_ns] * len(texts))
            if time.monotonic() >= next_frame:
                splitter.show_progress()
                next_frame = time.monotonic() + FRAME_SECONDS
            await log.wait_for_room()
            if (taken := log.writer.marks[splitter.rank].size) >= next_trim:
                await log.wait_until_stored()
                _free_start(file, taken)
                next_trim = taken + TRIM_BYTES
            if len(data) == READ_BYTES:
                await asyncio.sleep(0)
            elif ended:
                return
            elif not (ended := self.gone or not is_running(self.directory)):
                pause = POLL_SECONDS[0] if data else min(pause * 1.2, POLL_SECONDS[1])
                await asyncio.sleep(pause)


def _free_start(file: BinaryIO, size: int) -> None:
    """Punch a hole, which moves no offset. Otherwise this file would grow past the log's cap."""
    if sys.platform == "linux":
        with suppress(OSError), mmap.mmap(file.fileno(), size - size % mmap.PAGESIZE) as start:
            start.madvise(mmap.MADV_REMOVE)


def _waits_at_gate(pod: dict) -> bool:
    """Then it has nothing to say, and a stream would slow the nodes that are starting its peers."""
    is_gated = any(each["name"] == GATED for each in pod["spec"]["containers"][0].get("env", ()))
    return is_gated and GATE not in pod["metadata"].get("annotations", {})


class PodFollower(Follower):
    """Reads a pod's init containers, in order, and then the first of its containers."""

    def __init__(
        self, cluster: Callable[[], AsyncCluster], name: str, known_to_have_run: bool = False
    ) -> None:
        super().__init__(known_to_have_run)
        self.name = name
        self._cluster = cluster
        self._uid = self._container = ""
        self._init_containers: list[str] = []
        self._started: set[str] = set()
        self._ended: set[str] = set()
        self._pod_ended = False

    def update(self, pod: dict) -> None:
        if not self._uid:
            self._uid, self._container = pod["metadata"]["uid"], pod["spec"]["containers"][0]["name"]
            # One with a restart policy is a sidecar, and does not end.
            init_containers = pod["spec"].get("initContainers", ())
            self._init_containers = [each["name"] for each in init_containers if "restartPolicy" not in each]
        if pod["metadata"]["uid"] != self._uid:  # An operator made a namesake.
            self.leave()
            return
        status = pod.get("status", {})
        for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
            state = container.get("state", {})
            runs = "running" in state and not (container["name"] == self._container and _waits_at_gate(pod))
            if runs or state.get("terminated", {}).get("startedAt"):
                self._started.add(container["name"])
            if "terminated" in state:
                self._ended.add(container["name"])
        self._pod_ended = status.get("phase") in ("Succeeded", "Failed")
        self._news.set()

    async def follow(self, log: OpenLog, rank: int) -> None:
        position = replace(log.writer.marks[rank])
        if not await self._find_pod():
            if self._known_to_have_run:
                Splitter(log.writer, rank, Source.PROGRAM).note_gap(position.newest or time.time_ns())
            return
        for name in self._init_containers if position.source == Source.FETCH else ():
            await self._follow(name, log, Splitter(log.writer, rank, Source.FETCH), position)
        await self._follow(self._container, log, Splitter(log.writer, rank, Source.PROGRAM), position)

    async def _find_pod(self) -> bool:
        """Ask for a pod that the watch has not shown. It may have gone while the console was down."""
        while not self._uid:
            try:
                if not (pod := await self._cluster().get("v1", "Pod", self.name)):
                    return False
                self.update(pod)
            except ClusterError:
                if self.gone:
                    return False
                await self._pause(RETRY_SECONDS[1])
        return True

    def _has_ended(self, name: str) -> bool:
        return name in self._ended or self._pod_ended or self.gone

    async def _follow(self, name: str, log: OpenLog, splitter: Splitter, position: Mark) -> None:
        while name not in self._started:
            if self._has_ended(name):
                return
            await self._pause(None)
        container = ContainerLog(
            lambda since: self._cluster().follow_log(self.name, name, since),
            splitter,
            position,
            log.wait_for_room,
        )
        async with aclosing(container):
            if not await self._read_to_the_end(name, container) and splitter.source == Source.PROGRAM:
                splitter.note_gap(position.newest or time.time_ns())

    async def _read_to_the_end(self, name: str, container: ContainerLog) -> bool:
        """Whether the end was reached. A stream also ends at a rotation, so ask again after the exit."""
        pause, refusals, complete = RETRY_SECONDS[0], 0, False
        while True:
            ended, was_held = self._has_ended(name), container.has_next_file
            gone, size = self.gone, container.position.size
            outcome = await container.read()
            advanced = container.position.size > size
            complete = container.unbroken or (complete and not advanced and outcome is not Outcome.BROKEN)
            refusals += ended and outcome is Outcome.REFUSED
            if container.has_next_file or was_held:
                continue
            if gone or outcome is Outcome.POD_GONE or refusals >= MAX_REFUSALS:
                return complete
            if ended and outcome is Outcome.END_OF_LOG:
                return True
            if advanced:
                pause = RETRY_SECONDS[0]
            elif self._has_ended(name) == ended:
                await self._pause(pause)
                pause = min(pause * 2, RETRY_SECONDS[1])
