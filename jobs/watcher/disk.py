"""Runs file operations beside the event loop, in as few threads as the disk's speed allows.

Each system call lets go of Python's lock, so many threads on a fast disk spend their time handing it around.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Result = TypeVar("Result")

MOST_THREADS = 32
STALL_SECONDS = 0.025

# Not the loop's own threads, which a slow disk would keep from looking up the clusters' addresses.
_threads, _long_threads = ThreadPoolExecutor(MOST_THREADS, "disk"), ThreadPoolExecutor(8, "disk-long")


class _Queue:
    """One thread takes its calls in turn. Another joins whenever none has been taken for a while.

    Results are handed back together, since waking the loop costs more than most calls.
    """

    def __init__(self) -> None:
        self._calls: deque[tuple[Callable[[], Any], asyncio.Future]] = deque()
        self._outcomes: deque[tuple[asyncio.Future, Callable[[], None]]] = deque()
        self._takers = 0
        self._taken_at = 0.0
        self._is_watched = False

    def add(self, call: Callable[[], Any]) -> asyncio.Future:
        self._calls.append((call, result := asyncio.get_running_loop().create_future()))
        self._attend()
        return result

    def _attend(self) -> None:
        while self._outcomes:
            result, settle = self._outcomes.popleft()
            if not result.cancelled():
                settle()
        loop = asyncio.get_running_loop()
        is_stalled = time.monotonic() - self._taken_at >= STALL_SECONDS
        if self._calls and (not self._takers or (is_stalled and self._takers < MOST_THREADS)):
            self._takers, self._taken_at = self._takers + 1, time.monotonic()
            loop.run_in_executor(_threads, self._take_all).add_done_callback(self._taker_left)
        if self._takers and not self._is_watched:
            self._is_watched = True
            loop.call_later(STALL_SECONDS, self._look_again)

    def _look_again(self) -> None:
        self._is_watched = False
        self._attend()

    def _taker_left(self, _taker: asyncio.Future) -> None:
        self._takers -= 1
        self._attend()

    def _take_all(self) -> None:
        with suppress(IndexError):  # No call is left.
            while True:
                call, result = self._calls.popleft()
                self._taken_at = time.monotonic()
                try:
                    self._outcomes.append((result, partial(result.set_result, call())))
                except Exception as error:
                    self._outcomes.append((result, partial(result.set_exception, error)))


_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, _Queue] = WeakKeyDictionary()


def on_disk(call: Callable[..., Result], *args: object) -> asyncio.Future[Result]:
    """Make a short call. It is made even if its result is no longer awaited."""
    if (loop := asyncio.get_running_loop()) not in _queues:
        _queues[loop] = _Queue()
    return _queues[loop].add(partial(call, *args))


def long_on_disk(call: Callable[..., Result], *args: object) -> asyncio.Future[Result]:
    """Make a call that takes long even on a fast disk."""
    return asyncio.get_running_loop().run_in_executor(_long_threads, call, *args)
