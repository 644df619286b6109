"""How the watcher's parts keep going, and how they reach the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, ParamSpec, TypeVar

from django.db import DatabaseError, OperationalError, connection

from pools.kube import ClusterError

logger = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Key = TypeVar("Key", bound=Hashable)

BATCH = 200
ROWS_PER_PAUSE = 2000


class DatabaseThread:
    """It keeps its connection: opening one for each query would be most of an idle console's work.

    A call is made again if that connection has broken, so it must be safe to repeat.
    """

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)

    async def __call__(
        self, call: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        def run() -> Result:
            if connection.connection:  # The server may have been restarted since its last use.
                try:
                    return call(*args, **kwargs)
                except OperationalError:
                    connection.close()
            try:
                return call(*args, **kwargs)
            except DatabaseError:
                connection.close()  # The next call connects again.
                raise

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)


# For short calls that somebody waits for, and for those that read or write a row for each running job.
in_database, in_bulk = DatabaseThread("database"), DatabaseThread("database-bulk")


class BatchedQuery(Generic[Key, Result]):
    """Answers all the keys that are asked for meanwhile with one query. A key without a row gets None."""

    def __init__(self, query: Callable[[list[Key]], Awaitable[Mapping[Key, Result]]]) -> None:
        self._query = query
        self._asked: list[tuple[Key, asyncio.Future[Result | None]]] = []
        self._answering: asyncio.Task | None = None

    async def __call__(self, key: Key) -> Result | None:
        self._asked.append((key, answer := asyncio.get_running_loop().create_future()))
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer())
        return await answer

    async def _answer(self) -> None:
        while self._asked:
            asked, self._asked = self._asked[:BATCH], self._asked[BATCH:]
            try:
                found, failure = await self._query([key for key, _answer in asked]), None
            except Exception as error:
                found, failure = {}, error
            for key, answer in (each for each in asked if not each[1].done()):
                answer.set_exception(failure) if failure else answer.set_result(found.get(key))


def paced(seconds: float, rows: int) -> float:
    """Return the pause after reading so many rows, so that reading them over and over costs little."""
    return seconds * max(1, rows / ROWS_PER_PAUSE)


async def wait_for_event(event: asyncio.Event, seconds: float | None = None) -> None:
    """Wait until the event is set or the time is up, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


async def repeat(step: Callable[[], Awaitable[object]], pause: float) -> None:
    """Run `step` until cancelled, whatever it raises."""
    name = getattr(step, "func", step).__qualname__  # A partial has no name of its own.
    while True:
        try:
            await step()
        except ClusterError as error:  # The pool's monitor tells the admins.
            logger.info("%s: %s", name, error)
        except Exception:
            logger.exception("%s failed", name)
            await asyncio.sleep(1)
        await asyncio.sleep(pause)
