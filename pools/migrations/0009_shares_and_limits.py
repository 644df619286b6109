import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('pools', '0008_quarantines_and_idle_limit'),
    ]

    operations = [
        migrations.AddField(
            model_name='allocation',
            name='queued_at',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='allocation',
            name='used_since',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='grant',
            name='cpu_quota',
            field=models.PositiveIntegerField(default=0, verbose_name='CPU quota'),
        ),
        migrations.AddField(
            model_name='grant',
            name='member_card_limit',
            field=models.PositiveIntegerField(blank=True, null=True, verbose_name='accelerators for each member'),
        ),
        migrations.AddField(
            model_name='grant',
            name='member_cpu_limit',
            field=models.PositiveIntegerField(default=0, verbose_name='CPU for each member'),
        ),
        migrations.AddField(
            model_name='grant',
            name='member_memory_limit',
            field=models.PositiveBigIntegerField(default=0, verbose_name='memory for each member'),
        ),
        migrations.AddField(
            model_name='grant',
            name='memory_quota',
            field=models.PositiveBigIntegerField(default=0, verbose_name='memory quota'),
        ),
        migrations.AddField(
            model_name='grant',
            name='weight',
            field=models.PositiveSmallIntegerField(default=1, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(1000)], verbose_name='weight'),
        ),
        migrations.AddField(
            model_name='pool',
            name='max_run_seconds',
            field=models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(31536000)], verbose_name='longest run time'),
        ),
        migrations.AddField(
            model_name='pool',
            name='min_run_seconds',
            field=models.PositiveIntegerField(default=300, validators=[django.core.validators.MaxValueValidator(31536000)], verbose_name='minimum run before preemption'),
        ),
        migrations.AddField(
            model_name='pool',
            name='preempts_by_priority',
            field=models.BooleanField(default=False, verbose_name='a higher priority may preempt any job'),
        ),
    ]
