"""Keeps the memory of a long-lived process with many threads from creeping up."""

import ctypes
import gc
import platform
import threading
import time

SHORTEST_PAUSE, PAUSE_PER_COST = 60, 500
M_ARENA_MAX = -8  # From glibc's malloc.h.

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_memory_flat() -> None:
    """Call it before any thread starts. Otherwise each has a heap that stays as large as it ever was."""
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)
    threading.Thread(target=_collect_now_and_then, name="garbage", daemon=True).start()


def _collect_now_and_then() -> None:
    """Python's own full collections are rare here, and what closed connections leave would wait for one."""
    cost = 0.0
    while True:
        time.sleep(max(SHORTEST_PAUSE, PAUSE_PER_COST * cost))
        started = time.thread_time()
        gc.collect()
        if _glibc:  # It keeps freed pages until it is told otherwise.
            _glibc.malloc_trim(0)
        cost = time.thread_time() - started
