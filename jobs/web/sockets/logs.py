"""The socket behind a live log.

The browser sends its cursor, and gets one page as soon as there is a line after it. Nothing is sent unasked,
so a slow or paused reader costs no memory, and a reconnect needs nothing but the cursor.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
from channels.db import database_sync_to_async
from django.http import QueryDict
from rest_framework.exceptions import ValidationError

from accounts.web.sockets import ChangeSocket, UserSocket
from core.resilience import Unavailable
from jobs.logs import broadcast_group
from jobs.logs.store import Log, Selection, peek_end
from jobs.models.access import visible_jobs
from jobs.web import wire
from jobs.web.log_queries import LogQuery

CLOSE_BAD_REQUEST = 4400
PAGE_LINES = 500
# A follower that is further behind is sent the last page instead. It can still scroll back to the rest.
MAX_LINES_BEHIND = 5000
# Broadcasts can be lost.
POLL_SECONDS = 3
# Threads of their own, so that a slow disk holds up nothing but logs.
_readers = ThreadPoolExecutor(8, "log-readers")


def _next_page(directory: Path, selection: Selection, cursor: int) -> str:
    """Return nothing while there is no line to be had after the cursor."""
    with suppress(Unavailable):
        if (end := peek_end(directory)) > cursor:
            return _page_after(directory, selection, cursor, end)
    return ""


@lru_cache(maxsize=16)
def _page_after(directory: Path, selection: Selection, cursor: int, end: int) -> str:
    """Return the next page as JSON. It is cached, since viewers that keep up all ask for the same one."""
    log = Log(directory)
    page = log.after(cursor, selection, PAGE_LINES)
    if (
        log.end - page.stop > MAX_LINES_BEHIND
        and (last := log.before(None, selection, PAGE_LINES)).start > cursor
    ):
        page = last
    return orjson.dumps(wire.page_data(page, log.end)).decode()


class JobLogAccess(UserSocket):
    """For whoever may see the job. It is told whenever the job's log grows."""

    async def allowed(self) -> bool:
        return await database_sync_to_async(self._find_job)()

    def _find_job(self) -> bool:
        if job := visible_jobs(self.user).filter(pk=self.route["job_id"]).first():
            self.job = job
        return bool(job)

    def broadcast_groups(self) -> list[str]:
        return [broadcast_group(self.job.id)]


class GrowthSocket(JobLogAccess, ChangeSocket):
    """Tells the curves and the search when to ask again."""

    interval = 1.0


class LogSocket(JobLogAccess):
    _selection: Selection | None = None
    _answer: asyncio.Task | None = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels visits the database thread before every message. These two are frequent, and need none.
        if message["type"] == "changed":
            await self.changed(message)
        elif message["type"] == "websocket.receive":
            await self.websocket_receive(message)
        else:
            await super().dispatch(message)

    async def on_open(self) -> None:
        self._grown = asyncio.Event()
        try:
            self._directory, self._selection = await database_sync_to_async(self._read_query)()
        except ValidationError:
            await self.close(CLOSE_BAD_REQUEST)

    def _read_query(self) -> tuple[Path, Selection]:
        query = LogQuery.read(self.job, QueryDict(self.scope["query_string"]))
        return query.directory, query.selection()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        await self.on_close()
        if self._selection and text_data and re.fullmatch("[0-9]{1,12}", text_data):
            self._answer = asyncio.create_task(self._answer_from(int(text_data), self._selection))
        else:
            await self.close(CLOSE_BAD_REQUEST)

    async def on_change(self) -> None:
        self._grown.set()

    async def on_close(self) -> None:
        if self._answer:
            self._answer.cancel()

    async def _answer_from(self, cursor: int, selection: Selection) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._grown.clear()
            if page := await loop.run_in_executor(_readers, _next_page, self._directory, selection, cursor):
                return await self.send(page)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._grown.wait()
