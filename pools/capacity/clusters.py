"""Writes the Cluster and Node tables."""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from django.db import transaction

from pools.capacity.node_cache import USE, NodeRow
from pools.models import Cluster, Node, Pool


@transaction.atomic
def join(pool: Pool, identity: str, nodes: list[NodeRow] | None) -> None:
    """Put the pool on the cluster with that identity. `nodes` are stored if the cluster has none yet."""
    cluster, _created = Cluster.objects.get_or_create(identity=identity)
    if cluster.nodes_version is None:
        store_nodes(cluster.pk, nodes)
    Pool.objects.filter(pk=pool.pk).update(cluster=cluster)
    pool.cluster = cluster
    forget_unused()


def forget_unused() -> None:
    Cluster.objects.filter(pools=None).delete()


@transaction.atomic
def store_nodes(cluster_id: int, nodes: list[NodeRow] | None, are_all: bool = True) -> bool:
    """Write the nodes that changed; None says that they are unknown. Returns whether anything changed."""
    cluster = Cluster.objects.select_for_update().filter(pk=cluster_id).first()
    if cluster is None:  # A watch outlives its cluster's last pool by a moment.
        return False
    fresh = {row["uid"]: row for row in nodes or []}
    rows = cluster.nodes.all() if are_all else cluster.nodes.filter(uid__in=fresh)
    stored = {row["uid"]: row for row in rows.values()}
    changed = [row for uid, row in fresh.items() if not row.items() <= stored.get(uid, {}).items()]
    gone = stored.keys() - fresh.keys()
    if not (changed or gone) and (nodes is None) == (cluster.nodes_version is None):
        return False
    cluster.nodes.filter(uid__in=gone).delete()
    if changed:
        Node.objects.bulk_create(
            [Node(cluster=cluster, **row) for row in changed],
            update_conflicts=True,
            unique_fields=["cluster", "uid"],
            update_fields=changed[0].keys() - {"uid"},
        )
    cluster.nodes_version = None if nodes is None else uuid4()
    if gone or any(_layout_of(row) != _layout_of(stored.get(row["uid"], {})) for row in changed):
        cluster.layout_version = uuid4()
    cluster.save(update_fields=["nodes_version", "layout_version"])
    return True


def _layout_of(row: Mapping[str, Any]) -> NodeRow:
    return {name: value for name, value in row.items() if name not in ("id", "cluster_id", *USE)}
