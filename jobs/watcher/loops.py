"""How the watcher's parts keep going, and how they reach the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

from django.db import DatabaseError, connection

from pools.kube import ClusterError

logger = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# One thread that keeps its connection: opening one for each query would be most of an idle console's work.
_database_thread = ThreadPoolExecutor(1, "watcher-database")


async def in_database(
    call: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    def run() -> Result:
        try:
            return call(*args, **kwargs)
        except DatabaseError:
            connection.close()  # The next call connects again.
            raise

    return await asyncio.get_running_loop().run_in_executor(_database_thread, run)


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
