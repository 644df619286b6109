"""Work on stored logs that runs beside collecting, in threads: the cap and the retention period."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings

from jobs.logs import retention
from jobs.logs.collector.desk import Desk
from jobs.logs.store import job_dir
from jobs.logs.store.cap import enforce_cap

logger = logging.getLogger(__name__)

TEND_SECONDS = 2.0
EXPIRE_SECONDS = 3600.0


class Upkeep:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    async def run(self) -> None:
        await asyncio.gather(self._tend_grown_logs(), self._expire_old_logs())

    async def _tend_grown_logs(self) -> None:
        while True:
            await asyncio.sleep(TEND_SECONDS)
            while_tending, self._desk.grown = self._desk.grown, set()
            for job_id, attempt in while_tending:
                await _in_thread(_tend, job_id, attempt)

    async def _expire_old_logs(self) -> None:
        while True:
            await _in_thread(retention.remove_expired)
            await asyncio.sleep(EXPIRE_SECONDS)


def _tend(job_id: str, attempt: int) -> None:
    enforce_cap(job_dir(job_id), settings.LOG_CAP_BYTES)


async def _in_thread(work: Callable[..., Any], *args: Any) -> None:
    try:
        await database_sync_to_async(work, thread_sensitive=False)(*args)
    except FileNotFoundError:  # The job was deleted meanwhile.
        pass
    except Exception:
        logger.exception("Log upkeep failed, and will be tried again.")
