"""What follows from a node's fault: its record, a quarantine if the evidence is strong, or else a test."""

from collections.abc import Iterable

from django.db import transaction

from core.resilience import logging_errors
from jobs.lifecycle.notifications.outbox import notify_admins
from jobs.models import Instance, Job, NodeFault, Reason
from jobs.nodes import requests
from jobs.nodes.faults import why_to_close
from pools import quarantine
from pools.models import Pool
from pools.signals import broadcast_pools


def record_fault(
    pool_name: str, node: str, source: NodeFault.Source, why: Reason, job: Job | None = None
) -> None:
    with logging_errors("A fault of node %s could not be recorded", node), transaction.atomic():
        for pool in Pool.objects.filter(name=pool_name):
            fault = NodeFault(cluster_id=pool.cluster_id, pool=pool.name, node=node, source=source, job=job)
            fault.why, fault.owner_id = why, job.owner_id if job else None
            fault.save()
            broadcast_pools([pool])
            if pool.local or pool.cluster_id is None:
                return
            if reason := why_to_close(fault):
                if quarantine.impose(pool.cluster_id, node, reason):
                    notify_admins(pool, node, reason)
            elif source == NodeFault.Source.JOB:
                requests.test_suspects(pool, [node])


def suspect_network(instances: Iterable[Instance]) -> None:
    """Have the nodes tested between which a job met a network fault."""
    instances = list(instances)
    with logging_errors("A node test could not be asked for"), transaction.atomic():
        for pool in Pool.objects.filter(name__in={each.pool for each in instances}):
            requests.test_suspects(pool, {each.node for each in instances if each.pool == pool.name})
