from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from django.db.models import TextField
from django.db.models.functions import Cast
from django.utils import timezone
from pydantic import TypeAdapter

from pools.capacity import machine
from pools.capacity.node import Node
from pools.models import NodeView, Pool
from pools.sizes import Size

NODE_LIST = TypeAdapter(list[Node])
# Every submission reads a view, which lists each of our pods. By pool: when it changed, and its nodes.
_parsed: dict[int, tuple[datetime, list[Node]]] = {}


def nodes(pool: Pool) -> list[Node] | None:
    """The nodes that match the pool's selector, or None if they are unknown.

    Only a cluster's own nodes list our pods: on this machine and on declared nodes, allocations tell.
    """
    return nodes_of([pool])[pool.pk]


def nodes_of(pools: Sequence[Pool]) -> dict[int, list[Node] | None]:
    """`nodes` for several pools, by their ids."""
    versions = dict(NodeView.objects.filter(pool__in=pools).values_list("pool", "changed_at"))
    if stale := [pk for pk, version in versions.items() if _parsed.get(pk, (None,))[0] != version]:
        views = NodeView.objects.filter(pool__in=stale)
        for pk, version, text in views.values_list("pool", "changed_at", Cast("nodes", TextField())):
            _parsed[pk] = version, NODE_LIST.validate_json(text)
    seen = {pk: _parsed[pk][1] for pk in versions if pk in _parsed}
    return {pool.pk: _nodes(pool, seen.get(pool.pk)) for pool in pools}


def store(pool: Pool, seen: list[Node] | None) -> bool:
    """Returns False if there was no view and still is none."""
    view = NodeView.objects.filter(pool=pool)
    if seen is None:
        return bool(view.delete()[0])
    fresh = NODE_LIST.dump_python(seen)
    if not view.update(nodes=fresh, changed_at=timezone.now()):
        NodeView.objects.create(pool=pool, nodes=fresh)
    return True


def _nodes(pool: Pool, seen: list[Node] | None) -> list[Node] | None:
    if pool.declared_nodes is not None:
        size = Size(**pool.declared_size)
        names = (f"declared-{number}" for number in range(1, pool.declared_nodes + 1))
        return [Node(f"{pool.name}/{name}", name, "", size) for name in names]
    if pool.local:
        return [machine.node()]
    if seen is None:
        return None
    excluded = set(pool.excluded_nodes)
    return [replace(node, obstacle="excluded") if node.name in excluded else node for node in seen]
