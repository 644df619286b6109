import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('jobs', '0012_preemption'),
        ('pools', '0012_prices'),
    ]

    operations = [
        migrations.CreateModel(
            name='CapacityChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('cards', models.PositiveIntegerField(null=True)),
                ('shared', models.BooleanField(default=False)),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='capacity_changes', to='pools.pool')),
            ],
        ),
        migrations.CreateModel(
            name='IdleTime',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('month', models.DateField(db_index=True)),
                ('measured_seconds', models.FloatField(default=0)),
                ('idle_seconds', models.FloatField(default=0)),
                ('allocation', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='idle_times', to='pools.allocation')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('allocation', 'month'), name='one_idle_time')],
            },
        ),
    ]
