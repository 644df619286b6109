from django.db import migrations, models


def record_terms(apps, _schema_editor):
    for attempt in apps.get_model("jobs", "Attempt").objects.exclude(phase="released").exclude(resolved={}):
        spec, pools = attempt.resolved["spec"], attempt.resolved["pools"].values()
        retention = (spec.get("retention") or {}).get("seconds", 0)
        attempt.terms = {
            "time_limit": spec.get("time_limit_seconds"),
            "grace": spec["stop_grace_seconds"],
            "retention": min(retention, *(pool["max_retention_seconds"] for pool in pools)),
        }
        attempt.save(update_fields=["terms"])


def subscribe(apps, schema_editor):
    subscriptions = apps.get_model("jobs", "Subscription").objects
    for user, channel in set(subscriptions.filter(occasion__in=("failed", "hung")).values_list("user", "channel")):
        subscriptions.create(user_id=user, channel_id=channel, occasion="preempted")
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table while checks are pending.


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0011_earlier_faults'),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name='instance',
            name='failed_instances',
        ),
        migrations.AddField(
            model_name='attempt',
            name='passed',
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name='attempt',
            name='requeue_reason',
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name='attempt',
            name='requeue_requested_at',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='attempt',
            name='terms',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='job',
            name='estimate_basis',
            field=models.CharField(blank=True, max_length=12),
        ),
        migrations.AddField(
            model_name='job',
            name='estimated_start',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name='job',
            name='preempted_by',
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name='job',
            name='requeued_at',
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name='notice',
            name='occasion',
            field=models.CharField(choices=[('failed', 'Failed'), ('hung', 'Hung'), ('finished', 'Succeeded'), ('idle', 'Idle'), ('preempted', 'Preempted'), ('node', 'Node quarantined')], max_length=10),
        ),
        migrations.AlterField(
            model_name='subscription',
            name='occasion',
            field=models.CharField(choices=[('failed', 'Failed'), ('hung', 'Hung'), ('finished', 'Succeeded'), ('idle', 'Idle'), ('preempted', 'Preempted'), ('node', 'Node quarantined')], max_length=10),
        ),
        migrations.RunPython(record_terms),
        migrations.RunPython(subscribe),
    ]
