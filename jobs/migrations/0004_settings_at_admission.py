from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import accounts.encryption


def record_settings(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """A queued attempt gets its settings at admission. An admitted one records its secret variables."""
    attempts, pools = apps.get_model("jobs", "Attempt").objects, apps.get_model("pools", "Pool").objects
    attempts.filter(phase="queued").update(launch={})
    of_pools = dict(pools.values_list("name", "secret_env"))
    for attempt in attempts.exclude(phase__in=["queued", "released"]).select_related("job__workspace"):
        launch, of_workspace = attempt.launch, attempt.job.workspace.secret_env
        attempt.secrets = {
            name: dict.fromkeys([*pool["secret_names"], *launch["workspace_secret_names"]], "")
            | of_pools.get(name, {})
            | of_workspace
            for name, pool in launch["pools"].items()
        }
        attempt.save(update_fields=["secrets"])
    schema_editor.connection.check_constraints()


def keep_deleted_ids(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Of a job that is gone, only its allocations tell."""
    jobs, deleted = apps.get_model("jobs", "Job").objects, apps.get_model("jobs", "DeletedJob")
    allocations = apps.get_model("pools", "Allocation").objects
    gone = allocations.filter(~models.Exists(jobs.filter(pk=models.OuterRef("job_id"))))
    going = jobs.exclude(delete_requested_at=None)
    ids = {*gone.values_list("job_id", flat=True), *going.values_list("pk", flat=True)}
    deleted.objects.bulk_create((deleted(pk=each) for each in ids), batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_attempt_phase"), ("pools", "0001_initial")]
    operations = [
        migrations.CreateModel(
            "DeletedJob", [("id", models.CharField(max_length=10, primary_key=True, serialize=False))]
        ),
        migrations.AddField("attempt", "secrets", accounts.encryption.EncryptedJSONField(blank=True, null=True)),
        migrations.AddField("job", "refusal", models.TextField(blank=True)),
        migrations.RunPython(keep_deleted_ids),
        migrations.RunPython(record_settings),
    ]
