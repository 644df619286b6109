from collections import defaultdict

import django.core.validators
from django.apps.registry import Apps
from django.db import migrations, models

BATCH = 500


def describe_earlier_use(apps: Apps, _schema_editor: object) -> None:
    allocations = apps.get_model("pools", "Allocation").objects
    attempt = apps.get_model("jobs", "Attempt").objects.filter(pk=models.OuterRef("attempt"))
    allocations.exclude(attempt=None).update(
        job_key=models.Subquery(attempt.values("job")), attempt_number=models.Subquery(attempt.values("number"))
    )
    by_instances = defaultdict(list)  # None of them had a price.
    for pk, demand in allocations.values_list("pk", "demand").iterator():
        by_instances[sum(group["count"] for group in demand.get("groups", [])) or 1].append(pk)
    for count, ids in by_instances.items():
        for start in range(0, len(ids), BATCH):
            allocations.filter(pk__in=ids[start : start + BATCH]).update(unpriced_instances=count)


class Migration(migrations.Migration):

    dependencies = [
        ('pools', '0011_grant_isolation'),
    ]

    operations = [
        migrations.AddField(
            model_name='allocation',
            name='attempt_number',
            field=models.PositiveIntegerField(default=1),
        ),
        migrations.AddField(
            model_name='allocation',
            name='hourly_price',
            field=models.DecimalField(decimal_places=4, max_digits=15, null=True),
        ),
        migrations.AddField(
            model_name='allocation',
            name='job_key',
            field=models.CharField(blank=True, max_length=10),
        ),
        migrations.AddField(
            model_name='allocation',
            name='unpriced_instances',
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name='flavor',
            name='price',
            field=models.DecimalField(blank=True, decimal_places=4, max_digits=10, null=True, validators=[django.core.validators.MinValueValidator(0)], verbose_name='price per instance-hour'),
        ),
        migrations.RunPython(describe_earlier_use, migrations.RunPython.noop),
    ]
