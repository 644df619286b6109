"""What admins and failures ask for: a node test, which a worker runs, or a node's reopening."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import User
from jobs.models import Attempt, NodeTest
from jobs.models.work_queue import send
from jobs.nodes.faults import history_of
from jobs.planning import invalid
from pools import capacity, quarantine
from pools.capacity import PoolNode
from pools.models import Pool, Quarantine
from pools.signals import broadcast_pools

MOST_NODES = 128
FEWEST_NODES = 3  # With fewer, a bad node cannot be told from its partner.
MOST_SUSPECTS = 8
PAUSE = timedelta(minutes=10)  # Between two tests of one node that failures ask for.
TESTABLE = ("", "quarantined", "excluded")


def image_of(pool: Pool) -> str:
    """Return the image of a pool's own tests. Only an admin's image can be trusted to close a node."""
    return pool.node_test_image or pool.tools_image


def testable_nodes(pool: Pool) -> list[PoolNode]:
    has_real_nodes = not pool.local and pool.declared_nodes is None
    return (
        [node for node in capacity.nodes(pool) or () if node.obstacle in TESTABLE] if has_real_nodes else []
    )


@transaction.atomic
def request_test(user: User, pool: Pool, names: Collection[str]) -> NodeTest:
    """Ask for a test of these nodes, or of all. Raises `Invalid`."""
    known = [node.name for node in testable_nodes(pool)]
    if not known:
        raise invalid("", _("This pool has no ready node that Trainshed can see."))
    if not image_of(pool):
        raise invalid("", _("Name a tools image or a node test image on the pool's Images tab."))
    if unknown := sorted(set(names) - set(known)):
        raise invalid("nodes", _("%(name)s is not a ready node of this pool."), name=unknown[0])
    if len(names or known) > MOST_NODES:
        raise invalid("nodes", _("Name up to %(limit)d nodes for one test."), limit=MOST_NODES)
    nodes = _with_partners(pool, names or known)
    if under_way := pool.node_tests.filter(attempt=None, finished_at=None, nodes=nodes).first():
        return under_way
    audit.record(user, "node.test", pool, detail=", ".join(nodes)[:200])
    return _start(pool, nodes)


def reopen(user: User, pool: Pool, node: str) -> None:
    """Lift a node's quarantine, and let its faults so far count no more. Raises `Invalid`."""
    quarantined = Quarantine.objects.filter(cluster=pool.cluster_id, node=node)
    if not (node.isprintable() and (quarantined.exists() or history_of(pool).filter(node=node).exists())):
        raise invalid("node", _("No node of this name has had a fault here."))
    quarantine.lift(user, pool, node)


def test_suspects(pool: Pool, names: Collection[str]) -> None:
    """Ask for a test of the nodes that a failure has cast doubt on, unless they have just had one."""
    known = {node.name for node in testable_nodes(pool) if node.obstacle != "quarantined"}
    recent = pool.node_tests.filter(attempt=None, created_at__gte=timezone.now() - PAUSE)
    suspects = known.intersection(names).difference(*recent.values_list("nodes", flat=True))
    if image_of(pool) and 0 < len(suspects) <= MOST_SUSPECTS:
        _start(pool, _with_partners(pool, suspects))


def start_for_attempt(attempt: Attempt, pool_name: str, nodes: Collection[str]) -> None:
    for pool in Pool.objects.filter(name=pool_name):
        _start(pool, sorted(nodes), attempt)


def _start(pool: Pool, nodes: list[str], attempt: Attempt | None = None) -> NodeTest:
    test = NodeTest.objects.create(pool=pool, nodes=nodes, attempt=attempt)
    transaction.on_commit(partial(send, "test_nodes", str(test.pk)))
    broadcast_pools([pool])
    return test


def _with_partners(pool: Pool, names: Collection[str]) -> list[str]:
    others = [node for node in testable_nodes(pool) if node.usable and node.name not in names]
    freest = sorted(others, key=lambda node: (node.free.accelerators, node.free.cpu), reverse=True)
    return sorted({*names, *(node.name for node in freest[: max(0, FEWEST_NODES - len(set(names)))])})
