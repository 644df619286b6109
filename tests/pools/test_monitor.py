import asyncio
from contextlib import suppress

import pytest

from pools.capacity import clusters
from pools.kube import Unreachable
from pools.models import Node, Pool
from pools.node_watch import _until_one_fails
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

    clusters.forget_unused()
    assert not clusters.store_nodes(pool.cluster_id, [make_node("n2")])
    assert not Node.objects.exists()
