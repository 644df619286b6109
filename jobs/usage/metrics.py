"""Each running instance's latest sample, as Prometheus gauges."""

import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from jobs.models import Instance, InstanceState, UsageSummary
from jobs.models.usage import STALE_SECONDS
from jobs.usage.store import Series

LABELS = ["workspace", "pool", "node", "job_id", "rank"]
OF_INSTANCES = {
    "cpu_cores": "CPU cores in use.",
    "cpu_throttled": "The share of the time in which the CPU limit held the instance back.",
    "cpu_limit": "The CPU limit, in cores.",
    "memory_bytes": "The working set.",
    "memory_limit_bytes": "The memory limit.",
}
OF_ACCELERATORS = {
    "utilization": "An accelerator's use, in percent.",
    "memory_bytes": "An accelerator's memory in use.",
    "memory_total_bytes": "An accelerator's memory.",
    "power_watts": "An accelerator's power draw.",
}


class UsageCollector(Collector):
    """What is unknown is left out."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        of_instances = _gauges("instance", OF_INSTANCES, LABELS)
        of_accelerators = _gauges("accelerator", OF_ACCELERATORS, [*LABELS, "index"])
        attempts = UsageSummary.objects.current().values("attempt")
        running = Instance.objects.filter(attempt__in=attempts, state=InstanceState.RUNNING).order_by()
        columns = ("attempt__job__workspace__name", "pool", "node", "attempt__job", "rank", "attempt__number")
        for workspace, pool, node, job_id, rank, number in running.values_list(*columns):
            labels = [workspace, pool, node, job_id, str(rank)]
            for sample in Series(job_id, number, rank).read(1):
                if time.time() - sample.time < STALE_SECONDS:
                    _add(of_instances, labels, sample)
                    for index, accelerator in enumerate(sample.accelerators):
                        _add(of_accelerators, [*labels, str(index)], accelerator)
        yield from (*of_instances.values(), *of_accelerators.values())


def _gauges(subject: str, meanings: dict[str, str], labels: list[str]) -> dict[str, GaugeMetricFamily]:
    return {
        name: GaugeMetricFamily(f"trainshed_{subject}_{name}", meaning, labels=labels)
        for name, meaning in meanings.items()
    }


def _add(gauges: dict[str, GaugeMetricFamily], labels: list[str], values: object) -> None:
    for name, gauge in gauges.items():
        if (value := getattr(values, name)) is not None:
            gauge.add_metric(labels, value)
