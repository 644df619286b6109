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
    if pool.declared_nodes is not None:
        size = Size(**pool.declared_size)
        names = (f"declared-{number}" for number in range(1, pool.declared_nodes + 1))
        return [Node(f"{pool.name}/{name}", name, "", size) for name in names]
    if pool.local:
        return [machine.node()]
    stored = NodeView.objects.filter(pool=pool).values_list("nodes", flat=True).first()
    if stored is None:
        return None
    excluded = set(pool.excluded_nodes)
    seen = NODE_LIST.validate_python(stored)
    return [replace(node, obstacle="excluded") if node.name in excluded else node for node in seen]


def store(pool: Pool, seen: list[Node] | None) -> None:
    if seen is None:
        NodeView.objects.filter(pool=pool).delete()
    else:
        NodeView.objects.update_or_create(pool=pool, defaults={"nodes": NODE_LIST.dump_python(seen)})
