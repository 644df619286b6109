import asyncio
from functools import partial

import pytest

from jobs.watcher.loops import repeat
from pools.kube import Unreachable


async def test_a_partial_that_fails_is_run_again():
    async def fail(errors):
        raise errors.pop()

    errors = [asyncio.CancelledError(), Unreachable("The server is down.")]
    with pytest.raises(asyncio.CancelledError):
        await repeat(partial(fail, errors), 0)
    assert errors == []
