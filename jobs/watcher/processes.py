"""The local pool's counterpart of a pod watch: it looks at the instances' folders."""

import asyncio
import os
from pathlib import Path

from jobs.lifecycle.drivers import local
from jobs.watcher.collector import Collector
from jobs.watcher.debouncer import Debouncer

PAUSE = 0.1
IDLE_PAUSE = 0.15  # More, while there is no instance.
PAUSE_PER_PROCESS = 0.005


class ProcessWatch:
    def __init__(self, collector: Collector, debouncer: Debouncer) -> None:
        self.collector, self.debouncer = collector, debouncer
        self.root = local.instances_root()
        self.root.mkdir(exist_ok=True)
        self.known: dict[str, tuple[bool, ...]] = {}  # By folder.

    async def look(self) -> None:
        found = {}
        for name in os.listdir(self.root):  # noqa: PTH208 - This runs ten times a second.
            before = self.known.get(name)
            now = before if before and not before[0] else _condition(self.root / name)
            if now is None:
                continue
            found[name] = now
            if before is None:
                self.collector.sweep_now()
            if now != before:
                self.debouncer.enqueue(name.partition("-")[0])
        self.known = found
        await asyncio.sleep(len(found) * PAUSE_PER_PROCESS or IDLE_PAUSE)


def _condition(folder: Path) -> tuple[bool, ...] | None:
    """Return whether an instance runs, fetches its code, and has a result. None if it has not started."""
    if not (folder / "pid").exists():
        return None
    return (
        local.is_running(folder),
        (folder / "fetching").exists(),
        local.read_number(folder / "exit") is not None,
    )
