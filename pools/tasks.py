import random
from itertools import product

from celery import shared_task
from django.utils import timezone

from core.languages import in_every_language
from core.threads import parallel_map
from pools.connectivity import isolation
from pools.connectivity.probe import Probe
from pools.connectivity.report import ConnectivityReport, store
from pools.installation import installation_id
from pools.models import Federation, Pool
from pools.models.federation import Network

PORTS = range(20_000, 29_000)  # Below the node ports.


@shared_task
def probe_federation(federation_id: int, report_id: str) -> None:
    federation = Federation.objects.filter(pk=federation_id).first()
    report = ConnectivityReport.of(federation) if federation else None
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
        parallel_map(Probe.start, probes)
        report.addresses = {probe.pool.name: probe.address for probe in probes if probe.address}
        report.problems = {each.pool.name: in_every_language(each.problem) for each in probes if each.problem}
        store(federation, report)
        report.links = parallel_map(lambda ends: ends[0].call(ends[1]), product(probes, repeat=2))
    finally:
        parallel_map(Probe.remove, probes)
    report.finished_at = timezone.now()
    store(federation, report)


@shared_task
def probe_isolation(pool_id: int) -> None:
    for pool in Pool.objects.filter(pk=pool_id).select_related("profile"):
        isolation.probe(pool)
