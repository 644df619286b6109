"""Keeps Python's pauses short in a process that has twenty thousand streams open."""

import gc
import sys

SWITCH_SECONDS = 0.0002
YOUNG_OBJECTS, MIDDLE_COLLECTIONS, NEVER = 100_000, 10, 2**31 - 1


def keep_pauses_short() -> None:
    """Call it only where `core.heap` does the full collections."""
    # Beside a thread that computes, the loop waits this long after each read from a stream.
    sys.setswitchinterval(SWITCH_SECONDS)
    # A full collection takes up to a second, and the streams' timers alone would keep causing them.
    gc.set_threshold(YOUNG_OBJECTS, MIDDLE_COLLECTIONS, NEVER)
