"""Follows a pod: its init containers, in order, and then its training container."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from jobs.logs.store import LogCheckpoint, Source
from jobs.planning.render.files import WRAPPER
from jobs.planning.render.labels import BARRIER, CONTAINERS, CONTROL_DIR, GATED
from jobs.watcher.collector.container import ContainerLog, StreamEnd
from jobs.watcher.collector.open_logs import OpenLog
from jobs.watcher.collector.splitter import Splitter
from jobs.watcher.loops import wait_for_event
from pools.kube import AsyncKubeClient, ClusterError

RETRY_SECONDS = (0.1, 5.0)
# How often to ask again for the log of an ended container that its node will not serve.
MAX_REFUSALS = 6


class PodFollower:
    def __init__(self, cluster: Callable[[], AsyncKubeClient], name: str) -> None:
        self._cluster, self._name = cluster, name
        self._uid = self._container = ""
        self._init_containers: list[str] = []
        self._started: set[str] = set()
        self._ended: set[str] = set()
        self._pod_ended = self.gone = False
        self._changed = asyncio.Event()

    def update(self, pod: dict) -> None:
        container = _training_container(pod)
        if not self._uid:
            self._uid, self._container = pod["metadata"]["uid"], container["name"]
            # One with a restart policy is a sidecar, and does not end.
            init_containers = pod["spec"].get("initContainers", ())
            self._init_containers = [each["name"] for each in init_containers if "restartPolicy" not in each]
        if pod["metadata"]["uid"] != self._uid:  # An operator made a namesake.
            self.pod_gone()
            return
        # At the start barrier it has nothing to say, and a stream would slow the nodes that start its peers.
        has_barrier = any(each["name"] == GATED for each in container.get("env", ()))
        at_barrier = has_barrier and BARRIER not in pod["metadata"].get("annotations", {})
        status = pod.get("status", {})
        for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
            name, state = each["name"], each.get("state", {})
            runs = "running" in state and not (at_barrier and name == self._container)
            if runs or state.get("terminated", {}).get("startedAt"):
                self._started.add(name)
            if "terminated" in state:
                self._ended.add(name)
        self._pod_ended = status.get("phase") in ("Succeeded", "Failed")
        self._changed.set()

    def pod_gone(self) -> None:
        """Make `follow` take what can still be had, and end."""
        self.gone = True
        self._changed.set()

    async def follow(self, log: OpenLog, rank: int) -> bool:
        """Store the output from where the log ends. Return whether the training container was found."""
        checkpoint = replace(log.checkpoints[rank])  # The copy also counts a line that is still open.
        if not await self._find_pod():
            return False
        if checkpoint.source == Source.FETCH:
            for name in self._init_containers:
                await self._follow_container(name, log, log.splitter(rank, Source.FETCH), checkpoint)
        await self._follow_container(self._container, log, log.splitter(rank, Source.PROGRAM), checkpoint)
        return self._container in self._started

    async def _find_pod(self) -> bool:
        """Ask for a pod that the watch has not shown. It may have gone while the console was down."""
        while not self._uid:
            try:
                if not (pod := await self._cluster().get("v1", "Pod", self._name)):
                    return False
                self.update(pod)
            except ClusterError:
                if self.gone:
                    return False
                await wait_for_event(self._changed, RETRY_SECONDS[1])
        return True

    async def _is_locked_out(self) -> bool:
        """Return whether the pod cannot be read either. Then it stays, with its log, until that is mended."""
        try:
            await self._cluster().get("v1", "Pod", self._name)
        except ClusterError:
            return True
        return False

    def _has_ended(self, name: str) -> bool:
        return name in self._ended or self._pod_ended or self.gone

    async def _follow_container(
        self, name: str, log: OpenLog, splitter: Splitter, checkpoint: LogCheckpoint
    ) -> None:
        while name not in self._started:
            if self._has_ended(name):
                return
            await wait_for_event(self._changed)
        container = ContainerLog(
            lambda since: self._cluster().follow_log(self._name, name, since), log, splitter, checkpoint
        )
        async with aclosing(container):
            complete = await self._read_to_the_end(name, container)
        splitter.close()
        # Of an init container that later ones followed, only lines that nobody needs can be missing.
        if not complete and (name == self._container or self._container not in self._started):
            splitter.note_gap(checkpoint.newest or time.time_ns())

    async def _read_to_the_end(self, name: str, container: ContainerLog) -> bool:
        """Read until after the exit, since a rotation also ends a stream. Return whether all was read."""
        pause, refusals, complete = RETRY_SECONDS[0], 0, False
        while True:
            ended, was_prefetched = self._has_ended(name), bool(container.prefetched)
            gone, size = self.gone, container.checkpoint.size
            end = await container.read()
            if end is StreamEnd.FORBIDDEN:
                end = StreamEnd.BROKEN if await self._is_locked_out() else StreamEnd.REFUSED
            advanced = container.checkpoint.size > size
            refused_after_exit = ended and end is StreamEnd.REFUSED
            if refused_after_exit:
                refusals += 1
            # A stream that ended cleanly was the last only if the container did not go on after it.
            nothing_since = not advanced and (refused_after_exit or end is StreamEnd.POD_GONE)
            at_end = end is StreamEnd.END_OF_LOG and (ended or not container.fell_behind)
            complete = at_end or (complete and nothing_since)
            if container.prefetched or was_prefetched:
                continue
            if (ended and at_end) or gone or end is StreamEnd.POD_GONE or refusals >= MAX_REFUSALS:
                return complete
            if advanced:
                pause = RETRY_SECONDS[0]
            elif self._has_ended(name) == ended:
                await wait_for_event(self._changed, pause)
                pause = min(pause * 2, RETRY_SECONDS[1])


def _training_container(pod: dict) -> dict:
    """Return the container that runs the wrapper. A service mesh may put its proxy first, under any name."""
    return max(
        pod["spec"]["containers"],
        key=lambda each: (
            f"{CONTROL_DIR}/{WRAPPER}" in (*each.get("command", ()), *each.get("args", ())),
            each["name"] in CONTAINERS.values(),
        ),
    )
