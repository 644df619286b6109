"""Prometheus metrics. The gauges come from the database, so every web server reports the same ones."""

import time
from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.utils.deprecation import MiddlewareMixin
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from jobs.models import Job, State, WatcherLease, health
from jobs.models.lease import is_leased
from jobs.usage.metrics import UsageCollector
from jobs.watcher.shards import SHARDS
from pools.models import Allocation, Pool


def _gauge(name: str, meaning: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"trainshed_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class InstallationCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = dict(Job.objects.order_by().values_list("state").annotate(Count("id")))
        pools: dict[str, int] = dict(Pool.objects.values_list("name", "reachable"))
        held = Allocation.objects.filter(released_at=None).order_by().values_list("pool__name")
        cards = dict(held.annotate(Sum("cards")))
        stopped = health.stopped_parts()
        parts = {part: int(part not in stopped) for part in (health.WATCHER, health.WORKER)}
        yield _gauge("jobs", "Jobs in each state.", "state", dict.fromkeys(State.values, 0) | jobs)
        yield _gauge("pool_reachable", "Whether a pool's cluster answers.", "pool", pools)
        yield _gauge(
            "cards_held",
            "Accelerators of admitted jobs.",
            "pool",
            {name: cards.get(name, 0) for name in pools},
        )
        yield _gauge("part_up", "Whether the watcher, or a worker, runs.", "part", parts)
        yield GaugeMetricFamily(
            "trainshed_logs_stalled",
            "Whether logs wait for room on the disk.",
            health.holds(health.LOGS_STALLED),
        )
        yield GaugeMetricFamily(
            "trainshed_logs_behind",
            "Whether a watcher is more than ten seconds behind with its logs.",
            health.holds(health.LOGS_BEHIND),
        )
        yield GaugeMetricFamily(
            "trainshed_logs_shrunk",
            "Whether logs were cut for room in the last hour.",
            health.holds(health.LOGS_SHRUNK),
        )
        yield GaugeMetricFamily(
            "trainshed_log_bucket_fails",
            "Whether an ended log could not be moved to the bucket in the last ten minutes.",
            health.holds(health.LOG_BUCKET_FAILS),
        )
        shards = WatcherLease.objects.filter(is_leased(), name__in=SHARDS).order_by()
        held_by = dict(shards.values_list("lease_holder").annotate(Count("name")))
        yield _gauge("watcher_shards", "The shards of jobs that a watcher follows.", "watcher", held_by)


REGISTRY = CollectorRegistry()
REGISTRY.register(InstallationCollector())
REGISTRY.register(UsageCollector())
REQUESTS = Histogram(
    "trainshed_request_seconds", "Time until a reply begins.", ["view", "status"], registry=REGISTRY
)


class RequestTimer(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        request.META["trainshed.began"] = time.perf_counter()

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        view = request.resolver_match.view_name if request.resolver_match else ""
        seconds = time.perf_counter() - request.META["trainshed.began"]
        REQUESTS.labels(view, f"{response.status_code // 100}xx").observe(seconds)
        return response


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics. They have a token of their own, so that Prometheus holds no user's."""
    if not settings.METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(REGISTRY), CONTENT_TYPE_LATEST)
