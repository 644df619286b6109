"""Where a pool's nodes come from: its cluster's, a declared capacity, or this machine."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pools.capacity import amounts, machine
from pools.capacity.node import UNLIMITED, OurPod, PoolNode
from pools.capacity.node_cache import USE
from pools.models import Node, Pool, Quarantine
from pools.sizes import Size
from pools.tolerations import first_untolerated

# By pool, and whether with their use: what the nodes were worked out from, and the nodes.
_selected: dict[tuple[int, bool], tuple[object, list[PoolNode]]] = {}


def nodes(pool: Pool) -> list[PoolNode] | None:
    """Return the nodes that match the pool's selector, or None if they are unknown.

    Only a cluster's own nodes list our pods: on this machine and on declared nodes, allocations tell.
    """
    return nodes_of([pool])[pool.pk]


def layout(pool: Pool) -> list[PoolNode] | None:
    """Return `nodes` without their use. They are seldom read again, so each submission can ask for them."""
    return nodes_of([pool], with_use=False)[pool.pk]


def nodes_of(pools: Sequence[Pool], with_use: bool = True) -> dict[int, list[PoolNode] | None]:
    """Return `nodes` for several pools, by their ids."""
    known = Pool.objects.filter(pk__in=[pool.pk for pool in pools], cluster__nodes_version__isnull=False)
    version = "cluster__nodes_version" if with_use else "cluster__layout_version"
    versions = {row[0]: row[1:] for row in known.order_by().values_list("pk", "cluster", version)}
    inputs = {pool: _inputs(pool, versions[pool.pk]) for pool in pools if pool.pk in versions}
    if stale := [pool for pool in inputs if _selected.get((pool.pk, with_use), (None,))[0] != inputs[pool]]:
        stored = Node.objects.filter(cluster__in={versions[pool.pk][0] for pool in stale}).values()
        rows = [row if with_use else row | USE for row in stored]
        quarantines = list(Quarantine.objects.exclude(since=None).values_list("cluster", "node"))
        for pool in stale:
            names = [name for cluster, name in quarantines if cluster == versions[pool.pk][0]]
            own = (row for row in rows if row["cluster_id"] == versions[pool.pk][0])
            _selected[pool.pk, with_use] = inputs[pool], _with_quarantines(select(pool, own), names)
    return {
        pool.pk: _nodes(pool, _selected[pool.pk, with_use][1] if pool in inputs else None) for pool in pools
    }


def select(pool: Pool, rows: Iterable[Mapping[str, Any]]) -> list[PoolNode]:
    """Return those of a cluster's nodes that belong to the pool, as the pool sees them."""
    accelerator, selector = pool.profile.settings.accelerator, pool.selector.items()
    own = sorted((row for row in rows if selector <= row["labels"].items()), key=lambda row: row["name"])
    tolerations = pool.all_tolerations
    return [_as_seen_by(pool, accelerator, first_untolerated(row["taints"], tolerations), row) for row in own]


def most_closed(usable: int) -> int:
    """Return how many of a pool's nodes quarantines may close: a quarter, or one, but never the last."""
    return min(max(1, usable // 4), max(usable - 1, 0))


def _with_quarantines(nodes: list[PoolNode], oldest_first: list[str]) -> list[PoolNode]:
    usable = {node.name for node in nodes if node.usable}
    closed = [name for name in oldest_first if name in usable][: most_closed(len(usable))]
    return [replace(node, obstacle="quarantined") if node.name in closed else node for node in nodes]


def _nodes(pool: Pool, of_cluster: list[PoolNode] | None) -> list[PoolNode] | None:
    if pool.declared_nodes is not None:
        return _declared(pool, pool.declared_nodes)
    if pool.local:
        return [machine.node(pool.profile.settings.accelerator)]
    return of_cluster


def _inputs(pool: Pool, version: tuple) -> object:
    return version, pool.node_selector, pool.tolerations, list(pool.excluded_nodes), pool.profile.data


def _declared(pool: Pool, count: int) -> list[PoolNode]:
    profile = pool.profile.settings
    extras = {name: each * UNLIMITED for name, each in amounts.extras(profile).items()}
    size = amounts.from_size(Size(**pool.declared_size), profile.accelerator)
    allocatable = extras | {amounts.PODS: UNLIMITED} | size
    names = (f"declared-{number}" for number in range(1, count + 1))
    return [PoolNode(f"{pool.name}/{name}", name, "", profile.accelerator, allocatable) for name in names]


def _as_seen_by(pool: Pool, accelerator: str, taint: str, row: Mapping[str, Any]) -> PoolNode:
    obstacles = {
        "excluded": row["name"] in pool.excluded_nodes,
        "not_ready": not row["ready"],
        "cordoned": row["cordoned"],
        "tainted": taint,
    }
    return PoolNode(
        uid=row["uid"],
        name=row["name"],
        arch=row["labels"].get("kubernetes.io/arch", ""),
        accelerator=accelerator,
        allocatable=row["allocatable"],
        foreign_requests=row["foreign_requests"],
        system_requests=row["system_requests"],
        ours=[OurPod(*each) for each in row["ours"]],
        obstacle=next((name for name, holds in obstacles.items() if holds), ""),
        taint=taint,
        runtime=row["runtime"],
        labels=row["labels"],
    )
