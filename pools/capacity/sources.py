from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from pools.capacity import machine
from pools.capacity.node import Node
from pools.models import NodeView, Pool
from pools.sizes import Size

NODE_LIST = TypeAdapter(list[Node])


def nodes(pool: Pool) -> list[Node] | None:
    """The nodes that match the pool's selector, or None if they are unknown.

    Only a cluster's own nodes list our pods: on this machine and on declared nodes, allocations tell.
    """
    return nodes_of([pool])[pool.pk]


def nodes_of(pools: Sequence[Pool]) -> dict[int, list[Node] | None]:
    """`nodes` for several pools, by their ids, in one query."""
    views = dict(NodeView.objects.filter(pool__in=pools).values_list("pool", "nodes"))
    return {pool.pk: _nodes(pool, views.get(pool.pk)) for pool in pools}


def store(pool: Pool, seen: list[Node] | None) -> bool:
    """Returns whether the stored view changed."""
    view = NodeView.objects.filter(pool=pool)
    stored = view.values_list("nodes", flat=True).first()
    fresh = None if seen is None else NODE_LIST.dump_python(seen)
    if fresh == stored:
        return False
    if fresh is None:
        view.delete()
    else:
        NodeView.objects.update_or_create(pool=pool, defaults={"nodes": fresh})
    return True


def _nodes(pool: Pool, stored: list[dict] | None) -> list[Node] | None:
    if pool.declared_nodes is not None:
        size = Size(**pool.declared_size)
        names = (f"declared-{number}" for number in range(1, pool.declared_nodes + 1))
        return [Node(f"{pool.name}/{name}", name, "", size) for name in names]
    if pool.local:
        return [machine.node()]
    if stored is None:
        return None
    excluded = set(pool.excluded_nodes)
    seen = NODE_LIST.validate_python(stored)
    return [replace(node, obstacle="excluded") if node.name in excluded else node for node in seen]
