from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.utils import timezone


def link_attempts(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    allocations, attempts = apps.get_model("pools", "Allocation").objects, apps.get_model("jobs", "Attempt").objects
    # A job's ID may have been used before it: an allocation is never older than its attempt.
    own = attempts.filter(
        job=models.OuterRef("job_id"), number=models.OuterRef("number"), created_at__lte=models.OuterRef("created_at")
    )
    allocations.update(attempt=models.Subquery(own.values("pk")))
    allocations.filter(attempt__phase="queued").delete()  # Nothing was made yet, so it is admitted anew.
    allocations.filter(attempt=None, released_at=None).update(released_at=timezone.now())
    for allocation in allocations.filter(released_at=None).select_related("attempt", "pool"):
        profile = allocation.attempt.launch["pools"][allocation.pool.name]["profile"]
        allocation.demand = by_resource_name(allocation.demand, profile["accelerator"])
        allocation.save(update_fields=["demand"])
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table while checks are pending.


def by_resource_name(demand: dict, accelerator: str) -> dict:
    names = {"accelerators": accelerator, "storage": "ephemeral-storage"}
    groups = [
        {
            "requests": {names.get(name, name): n for name, n in group["size"].items() if n} | {"pods": 1},
            "count": group["count"],
            "apart": group["apart"],
        }
        for group in demand["groups"]
    ]
    return demand | {"groups": groups, "accelerator": accelerator}


class Migration(migrations.Migration):
    dependencies = [("pools", "0002_clusters_and_nodes"), ("jobs", "0004_settings_at_admission")]
    operations = [
        migrations.RemoveConstraint("allocation", "one_allocation"),
        migrations.RenameField("allocation", "attempt", "number"),
        migrations.AddField(
            "allocation",
            "attempt",
            models.ForeignKey("jobs.attempt", models.SET_NULL, null=True, related_name="allocations"),
        ),
        migrations.RunPython(link_attempts),
        migrations.RemoveField("allocation", "job_id"),
        migrations.RemoveField("allocation", "number"),
        migrations.AddConstraint(
            "allocation", models.UniqueConstraint(fields=("attempt", "pool"), name="one_allocation")
        ),
    ]
