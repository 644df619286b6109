"""Makes room on a disk that is nearly full, so that new lines can be stored."""

from collections.abc import Callable
from pathlib import Path

from core.disk import free_and_reserve
from core.resilience import logging_errors
from jobs.logs.store import root
from jobs.logs.store.cap import enforce_cap, size_of
from jobs.logs.store.lines import OWN_PREFIX

NOTE = OWN_PREFIX + b"Lines are missing here: they were dropped because the console's disk was nearly full.\n"
# In reserves. Below two, a local instance that prints faster than its log is stored has to wait.
SHRINK_BELOW, SHRINK_TO = 2.5, 3


def is_nearly_full() -> bool:
    free, reserve = free_and_reserve(root())
    return free < SHRINK_BELOW * reserve


def shrink_logs(droppable_until: Callable[[Path], int]) -> list[str]:
    """Drop the middles of the largest logs if the disk is nearly full. Return their jobs' IDs."""
    free, reserve = free_and_reserve(root())
    if free >= SHRINK_BELOW * reserve:
        return []
    wanted, shrunk, sizes = int(SHRINK_TO * reserve) - free, [], {}
    for path in root().glob("*/"):
        with logging_errors("The log of job %s could not be measured", path.name):
            sizes[path] = size_of(path)
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if wanted <= 0:
            break
        with logging_errors("The log of job %s could not be shrunk", path.name):
            if (freed := sizes[path] - enforce_cap(path, sizes[path] - wanted, droppable_until, NOTE)) > 0:
                wanted -= freed
                shrunk.append(path.name)
    return shrunk
