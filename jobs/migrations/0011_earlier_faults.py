"""Fills the history of node faults from failed instances, and extends subscriptions to the new occasions."""

from datetime import timedelta

from django.db import migrations
from django.db.models import F, Q
from django.utils import timezone

OF_CLUSTER = ("evicted", "node_lost", "node_refused")


def record_faults(apps, _schema_editor):
    clusters = dict(apps.get_model("pools", "Pool").objects.values_list("name", "cluster"))
    recent = apps.get_model("jobs", "Instance").objects.filter(
        state="failed", finished_at__gte=timezone.now() - timedelta(days=90)
    )
    faulty = recent.filter(Q(reason_code__in=OF_CLUSTER) | Q(attempt__diagnosed__code="hardware"))
    faults = apps.get_model("jobs", "NodeFault").objects
    more = {"job": F("attempt__job"), "owner": F("attempt__job__owner"), "found": F("attempt__diagnosed")}
    for each in faulty.exclude(node="").annotate(**more).order_by("finished_at"):
        if each.reason_code in OF_CLUSTER:
            why = {"source": "cluster", "reason_code": each.reason_code, "reason_args": each.reason_args}
        elif each.found["rank"] == each.rank:
            why = {"source": "job", "reason_code": "diagnosed", "reason_args": each.found}
        else:
            continue
        where = {"cluster_id": clusters.get(each.pool), "pool": each.pool, "node": each.node}
        faults.create(at=each.finished_at, job_id=each.job, owner_id=each.owner, **where, **why)


def subscribe(apps, _schema_editor):
    subscriptions = apps.get_model("jobs", "Subscription").objects
    worried = subscriptions.filter(occasion__in=("failed", "hung"))
    for user, channel, is_admin in set(worried.values_list("user", "channel", "user__is_superuser")):
        for occasion in ("idle", "node") if is_admin else ("idle",):
            subscriptions.create(user_id=user, channel_id=channel, occasion=occasion)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0010_node_health")]
    operations = [migrations.RunPython(record_faults), migrations.RunPython(subscribe)]
