"""Closes a faulty node to new jobs, and opens it again."""

from uuid import uuid4

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.models import User
from core.languages import in_every_language
from pools.capacity.sources import most_closed, nodes
from pools.models import Cluster, Pool, Quarantine
from pools.signals import broadcast_pools, capacity_changed


def closed_in(pool: Pool) -> list[str]:
    """Return the quarantined nodes that the pool keeps its jobs off."""
    if pool.declared_nodes is None:
        return [node.name for node in nodes(pool) or () if node.obstacle == "quarantined"]
    active = Quarantine.objects.filter(cluster=pool.cluster_id).exclude(since=None)
    return list(active.values_list("node", flat=True)[: most_closed(pool.declared_nodes)])


@transaction.atomic
def impose(cluster_id: int, node: str, reason: str) -> bool:
    """Return False if the node was quarantined already."""
    row, _created = Quarantine.objects.get_or_create(cluster_id=cluster_id, node=node)
    changes = {"since": timezone.now(), "reason": in_every_language(reason)}
    if not Quarantine.objects.filter(pk=row.pk, since=None).update(**changes):
        return False
    _announce(cluster_id)
    return True


@transaction.atomic
def lift(user: User, pool: Pool, node: str) -> None:
    """Let the node take everyone's jobs again."""
    if pool.cluster_id is None:
        return
    changes = {"since": None, "reason": "", "lifted_at": timezone.now()}
    Quarantine.objects.update_or_create(cluster_id=pool.cluster_id, node=node, defaults=changes)
    audit.record(user, "node.reopen", f"{pool}/{node}")
    _announce(pool.cluster_id)
    transaction.on_commit(lambda: capacity_changed.send(Pool))


def _announce(cluster_id: int) -> None:
    Cluster.objects.filter(pk=cluster_id).exclude(nodes_version=None).update(
        nodes_version=uuid4(), layout_version=uuid4()
    )
    broadcast_pools(Pool.objects.filter(cluster=cluster_id))
