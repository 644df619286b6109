"""Keeps Python's pauses short and its memory flat in a process that has twenty thousand streams open."""

import asyncio
import ctypes
import gc
import platform
import sys
import time

SWITCH_SECONDS = 0.0002
YOUNG_OBJECTS, MIDDLE_COLLECTIONS, NEVER = 100_000, 10, 2**31 - 1
SHORTEST_PAUSE, PAUSE_PER_COST = 60, 500
M_ARENA_MAX = -8  # From glibc's malloc.h.

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """Call it before any thread starts. Otherwise each has a heap that stays as large as it ever was."""
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


async def keep_pauses_short() -> None:
    """Run until cancelled."""
    # Beside a thread that computes, the loop waits this long after each read from a stream.
    sys.setswitchinterval(SWITCH_SECONDS)
    # A full collection takes up to a second, and the streams' timers alone would keep causing them.
    gc.set_threshold(YOUNG_OBJECTS, MIDDLE_COLLECTIONS, NEVER)
    cost = 0.0
    while True:
        await asyncio.sleep(max(SHORTEST_PAUSE, PAUSE_PER_COST * cost))
        started = time.thread_time()
        gc.collect()
        if _glibc:  # It keeps the pages of closed streams until it is told otherwise.
            _glibc.malloc_trim(0)
        cost = time.thread_time() - started
