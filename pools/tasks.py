import random
from itertools import product

from celery import shared_task
from django.utils import timezone

from pools.connectivity.probe import Probe
from pools.connectivity.report import Report, store
from pools.installation import installation_id
from pools.models import Federation
from pools.models.federation import Network
from pools.threads import side_by_side

PORTS = range(20_000, 29_000)  # Below the node ports.


@shared_task
def probe_federation(federation_id: int, report_id: str) -> None:
    federation = Federation.objects.filter(pk=federation_id).first()
    report = Report.of(federation) if federation else None
    if not (federation and report and report.id == report_id and report.state == "running"):
        return
    pools = list(federation.pools.filter(name__in=report.pools).select_related("profile"))
    owner = f"{installation_id()}-{federation.pk}"
    host_network = report.network == Network.HOST
    # Pools may share nodes, so each probe listens on a port of its own.
    probes = [
        Probe(pool, f"trainshed-probe-{report.id}-{pool.pk}", owner, port, host_network, report.image)
        for pool, port in zip(pools, random.sample(PORTS, len(pools)), strict=True)
    ]
    try:
        side_by_side(Probe.start, probes)
        report.addresses = {probe.pool.name: probe.address for probe in probes if probe.address}
        report.problems = {probe.pool.name: probe.problem for probe in probes if probe.problem}
        store(federation, report)
        report.links = side_by_side(lambda ends: ends[0].call(ends[1]), product(probes, repeat=2))
    finally:
        side_by_side(Probe.remove, probes)
    report.finished_at = timezone.now()
    store(federation, report)
