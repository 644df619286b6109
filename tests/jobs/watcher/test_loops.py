import asyncio
import threading
from functools import partial

import pytest

from jobs.watcher.disk import on_disk
from jobs.watcher.loops import repeat
from pools.kube import Unreachable


async def test_a_partial_that_fails_is_run_again():
    async def fail(errors):
        raise errors.pop()

    errors = [asyncio.CancelledError(), Unreachable("The server is down.")]
    with pytest.raises(asyncio.CancelledError):
        await repeat(partial(fail, errors), 0)
    assert errors == []


async def test_a_call_that_hangs_on_the_disk_holds_up_no_other():
    released = threading.Event()
    hanging = [on_disk(released.wait) for _ in range(3)]
    with pytest.raises(IndexError):
        await on_disk([].pop)
    await on_disk(released.set)

    assert await asyncio.gather(*hanging) == [True] * 3
