"""The local pool's counterpart of a pod watch: it looks at the instances' folders."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from jobs.lifecycle.drivers import local
from jobs.watcher.collector import Collector
from jobs.watcher.debouncer import Debouncer
from jobs.watcher.disk import on_disk

PAUSE = 0.1
IDLE_PAUSE = 0.15  # More, while there is no instance.
PAUSE_PER_PROCESS = 0.005


class ProcessWatch:
    def __init__(self, collector: Collector, debouncer: Debouncer, has_job: Callable[[str], bool]) -> None:
        self.collector, self.debouncer, self.has_job = collector, debouncer, has_job
        self.known: dict[str, tuple[bool, ...]] = {}  # By folder.

    async def look(self) -> None:
        found = await on_disk(self._conditions)
        for name, now in found.items():
            if name not in self.known:
                self.collector.sweep_now()
            if now != self.known.get(name) and self.has_job(job_id := name.partition("-")[0]):
                self.debouncer.enqueue(job_id)
        self.known = found
        await asyncio.sleep(len(found) * PAUSE_PER_PROCESS or IDLE_PAUSE)

    def _conditions(self) -> dict[str, tuple[bool, ...]]:
        root, found = local.instances_root(), {}
        with suppress(FileNotFoundError):
            for name in os.listdir(root):  # noqa: PTH208 - This runs ten times a second.
                before = self.known.get(name)
                if now := before if before and not before[0] else _condition(root / name):
                    found[name] = now
        return found


def _condition(folder: Path) -> tuple[bool, ...] | None:
    """Return whether an instance runs, fetches its code, and has a result. None if it has not started."""
    if not (folder / "pid").exists():
        return None
    return (
        local.is_running(folder),
        (folder / "fetching").exists(),
        local.read_number(folder / "exit") is not None,
    )
