import asyncio
from contextlib import suppress

import pytest

from pools.kube import Unreachable
from pools.monitor import _until_one_fails


async def let_pass(turns):
    for _ in range(turns):
        await asyncio.sleep(0)


async def fail_after(turns):
    await let_pass(turns)
    raise Unreachable("cut")


@pytest.mark.parametrize("heartbeat_turns", range(8))
async def test_a_lost_pool_is_tried_again_in_whichever_order_its_connections_fail(heartbeat_turns):
    retries = []

    async def keep_view():
        with suppress(Unreachable):
            await _until_one_fails(fail_after(3), asyncio.Event().wait())
        await let_pass(30)
        retries.append("went on after the heartbeat had failed")

    with pytest.raises(Unreachable):
        await _until_one_fails(fail_after(heartbeat_turns), keep_view())
    assert retries == []
