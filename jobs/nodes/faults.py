"""A node's history of faults, and what it is evidence for."""

from collections import defaultdict
from datetime import timedelta
from itertools import pairwise

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from core.languages import Translatable
from core.languages import gettext as _
from jobs.models import NodeFault, NodeTest, Why
from pools.models import Pool, Quarantine

COUNTS_FOR = timedelta(days=7)
KEPT_FOR = timedelta(days=90)
MEMBERS_TO_CLOSE = FAULTS_TO_AVOID = 2
LOSSES_TO_CLOSE = 3
ONE_LOSS = timedelta(minutes=15)  # One outage ends every job on the node.


def history_of(pool: Pool) -> QuerySet[NodeFault]:
    """Return the faults in the pool, and those of its cluster's other pools."""
    of_cluster = Q(cluster=pool.cluster_id) if pool.cluster_id else Q(cluster=None, pool=pool.name)
    return NodeFault.objects.filter(of_cluster, at__gte=timezone.now() - KEPT_FOR)


def why_to_close(fault: NodeFault) -> str:
    """Return why the node of a new fault is to be quarantined, or "" if the evidence is not enough."""
    if fault.source == NodeFault.Source.TEST:
        return Translatable.of(lambda: fault.reason)
    recent = _counting().filter(cluster=fault.cluster_id, node=fault.node)
    members = recent.filter(source=NodeFault.Source.JOB).exclude(owner=None).values("owner").distinct()
    if fault.source == NodeFault.Source.JOB and (count := members.order_by().count()) >= MEMBERS_TO_CLOSE:
        return _("Jobs of %d members met hardware faults on it within a week.") % count
    times = list(recent.filter(reason_code=Why.NODE_LOST).values_list("at", flat=True))
    losses = 1 + sum(later - earlier > ONE_LOSS for earlier, later in pairwise(times))
    if fault.reason_code == Why.NODE_LOST and losses >= LOSSES_TO_CLOSE:
        return _("It was lost under running jobs %d times within a week.") % losses
    return ""


def avoided_by_owners() -> dict[tuple[int, int | None], set[str]]:
    """Return the nodes on which a member's own jobs keep meeting faults, by member and cluster."""
    own = _counting().filter(source=NodeFault.Source.JOB).order_by().values_list("owner", "cluster", "node")
    found = defaultdict(set)
    for owner, cluster, node, _count in own.annotate(count=Count("id")).filter(count__gte=FAULTS_TO_AVOID):
        found[owner, cluster].add(node)
    return found


def forget_old() -> None:
    NodeFault.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
    NodeTest.objects.filter(finished_at__lt=timezone.now() - KEPT_FOR).delete()


def _counting() -> QuerySet[NodeFault]:
    lifted = Quarantine.objects.filter(
        cluster=OuterRef("cluster"), node=OuterRef("node"), lifted_at__gte=OuterRef("at")
    )
    return NodeFault.objects.filter(~Exists(lifted), at__gte=timezone.now() - COUNTS_FOR)
