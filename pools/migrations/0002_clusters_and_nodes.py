from typing import Any
from uuid import uuid4

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def views_to_nodes(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Each pool gets a cluster of its own, until the watcher finds out which of them are the same."""
    clusters, node_model = apps.get_model("pools", "Cluster").objects, apps.get_model("pools", "Node")
    for view in apps.get_model("pools", "NodeView").objects.select_related("pool__profile"):
        pool = view.pool
        cluster = clusters.create(identity=f"pool {pool.pk}", nodes_version=uuid4())
        type(pool).objects.filter(pk=pool.pk).update(cluster=cluster)
        rows = [node_model(cluster=cluster, **to_row(node, pool)) for node in view.nodes]
        node_model.objects.bulk_create(rows, batch_size=500)
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table while checks are pending.


def to_row(node: dict, pool: Any) -> dict:
    profile = pool.profile.data
    names = {"accelerators": profile.get("accelerator", ""), "storage": "ephemeral-storage"}

    def by_name(size: dict[str, int]) -> dict[str, int]:
        return {names.get(name, name): amount for name, amount in size.items() if amount}

    taint, _colon, effect = node["taint"].rpartition(":")
    key, _equals, value = taint.partition("=")
    ours = [[pod["job_id"], pod["attempt"], pod["pool"], by_name(pod["size"]) | {"pods": 1}] for pod in node["ours"]]
    return {
        "uid": node["uid"],
        "name": node["name"],
        "labels": {"kubernetes.io/arch": node["arch"]} | profile.get("node_selector", {}) | pool.node_selector,
        "taints": [{"key": key, "value": value, "effect": effect}] if effect else [],
        "ready": node["obstacle"] != "not_ready",
        "cordoned": node["obstacle"] == "cordoned",
        "allocatable": by_name(node["total"]) | {"pods": node["free_pods"] + len(ours)},
        "foreign_requests": by_name(node["foreign"]),
        "system_requests": by_name(node["system"]),
        "ours": ours,
    }


def automatic_id() -> tuple[str, models.Field]:
    return "id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("pools", "0001_initial")]
    operations = [
        migrations.CreateModel(
            "Cluster",
            [
                automatic_id(),
                ("identity", models.CharField(max_length=64, unique=True)),
                ("nodes_version", models.UUIDField(null=True)),
            ],
        ),
        migrations.CreateModel(
            "Node",
            [
                automatic_id(),
                ("cluster", models.ForeignKey("pools.cluster", models.CASCADE, related_name="nodes")),
                ("uid", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=253)),
                ("labels", models.JSONField(default=dict)),
                ("taints", models.JSONField(default=list)),
                ("ready", models.BooleanField(default=True)),
                ("cordoned", models.BooleanField(default=False)),
                ("allocatable", models.JSONField(default=dict)),
                ("foreign_requests", models.JSONField(default=dict)),
                ("system_requests", models.JSONField(default=dict)),
                ("ours", models.JSONField(default=list)),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("cluster", "uid"), name="one_node_per_uid")]},
        ),
        migrations.CreateModel(
            "FencingToken", [("value", models.CharField(max_length=32, primary_key=True, serialize=False))]
        ),
        migrations.AddField("pool", "isolation", models.JSONField(default=dict, editable=False)),
        migrations.AddField("pool", "namespace_defaults", models.JSONField(default=dict, editable=False)),
        migrations.AddField("pool", "superseded", models.BooleanField(default=False, editable=False)),
        migrations.AddField(
            "pool",
            "cluster",
            models.ForeignKey("pools.cluster", models.SET_NULL, editable=False, null=True, related_name="pools"),
        ),
        migrations.RunPython(views_to_nodes),
        migrations.DeleteModel("NodeView"),
    ]
