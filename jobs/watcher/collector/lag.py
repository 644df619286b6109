"""Says when the collector is behind, so that no job counts as silent whose lines only wait to be stored."""

import asyncio
import logging
import time
from collections.abc import Callable

from jobs.models import health
from jobs.watcher.disk import on_disk
from jobs.watcher.loops import in_database

logger = logging.getLogger(__name__)

LOOK_SECONDS, BEHIND_SECONDS = 2.0, 10.0


async def report_lag(streams_wait: Callable[[], bool]) -> None:
    """Run until cancelled. A call through the disk's queue waits as long as a line does."""
    probe = on_disk(time.monotonic)
    asked_at = kept_up_at = time.monotonic()
    was_behind = False
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        if probe.done():
            kept_up_at = kept_up_at if streams_wait() else asked_at
            probe, asked_at = on_disk(time.monotonic), time.monotonic()
        if is_behind := time.monotonic() - kept_up_at > BEHIND_SECONDS:
            if not was_behind:
                logger.warning("This watcher is behind with its logs: it has too many, or the disk is slow.")
            await in_database(health.beat, health.LOGS_BEHIND)
        was_behind = is_behind
