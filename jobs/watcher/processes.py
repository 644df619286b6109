"""The local pool's counterpart of a pod watch: it looks at the instances' folders."""

import asyncio
import os
from pathlib import Path

from jobs.lifecycle import local
from jobs.logs.collector import Collector
from jobs.watcher.kicker import Kicker

PAUSE = 0.1
IDLE_PAUSE = 0.15  # More, while there is no instance.
PAUSE_PER_PROCESS = 0.005


class ProcessWatch:
    def __init__(self, collector: Collector, kicker: Kicker) -> None:
        self.collector, self.kicker = collector, kicker
        self.root = local.instances_root()
        self.root.mkdir(exist_ok=True)
        self.known: dict[str, tuple[bool, ...]] = {}  # By folder: whether it runs, fetches, and has a result.

    async def look(self) -> None:
        found = {}
        for name in os.listdir(self.root):  # noqa: PTH208 - This runs ten times a second.
            before = self.known.get(name)
            now = before if before and not before[0] else _condition(self.root / name)
            if now is None:
                continue
            found[name] = now
            job_id, attempt, rank = name.split("-")
            if before is None:
                self.collector.process_seen(job_id, int(attempt), int(rank))
            if now != before:
                self.kicker.kick(job_id)
        self.known = found
        await asyncio.sleep(len(found) * PAUSE_PER_PROCESS or IDLE_PAUSE)


def _condition(folder: Path) -> tuple[bool, ...] | None:
    if not (folder / "pid").exists():
        return None
    return (
        local.is_running(folder),
        (folder / "fetching").exists(),
        local.read_number(folder / "exit") is not None,
    )
