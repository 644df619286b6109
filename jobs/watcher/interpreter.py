"""Keeps Python's own pauses short and rare in a process that has twenty thousand streams open."""

import asyncio
import gc
import sys
import time

SWITCH_SECONDS = 0.0002
YOUNG_OBJECTS, MIDDLE_COLLECTIONS, NEVER = 100_000, 10, 2**31 - 1
SHORTEST_PAUSE, PAUSE_PER_COST = 60, 500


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
        cost = time.thread_time() - started
