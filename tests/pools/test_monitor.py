import asyncio
from contextlib import suppress

import pytest

from pools.kube import Unreachable
from pools.models import NodeView, Pool
from pools.monitor import _until_one_fails, record_view
from tests.pools.factories import make_node, make_pool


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


@pytest.mark.django_db(transaction=True)
def test_nodes_seen_just_after_their_pool_was_deleted_are_dropped():
    pool = make_pool(nodes=[make_node()])
    Pool.objects.filter(pk=pool.pk).delete()

    assert not record_view(pool, [make_node("n2")])
    assert not NodeView.objects.exists()
