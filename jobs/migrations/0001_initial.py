import accounts.encryption
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
        ('pools', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Channel',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True, verbose_name='name')),
                ('url', accounts.encryption.EncryptedTextField()),
                ('service', models.CharField(max_length=100)),
                ('is_email', models.BooleanField(default=False)),
                ('problem', models.TextField(blank=True)),
                ('last_used_at', models.DateTimeField(null=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Heartbeat',
            fields=[
                ('name', models.CharField(max_length=20, primary_key=True, serialize=False)),
                ('at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Job',
            fields=[
                ('reason_code', models.CharField(blank=True, max_length=40)),
                ('reason_args', models.JSONField(blank=True, default=dict)),
                ('id', models.CharField(max_length=10, primary_key=True, serialize=False)),
                ('name', models.TextField()),
                ('kind', models.CharField(max_length=20)),
                ('spec', models.JSONField(default=dict)),
                ('spec_version', models.PositiveSmallIntegerField(default=1)),
                ('secrets', accounts.encryption.EncryptedJSONField(blank=True, default=dict)),
                ('idempotency_key', models.CharField(blank=True, max_length=200)),
                ('instance_count', models.PositiveIntegerField(default=1)),
                ('cards', models.PositiveIntegerField(default=0)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('priority', models.IntegerField(default=0)),
                ('stop_requested_at', models.DateTimeField(blank=True, null=True)),
                ('release_requested_at', models.DateTimeField(blank=True, null=True)),
                ('delete_requested_at', models.DateTimeField(blank=True, null=True)),
                ('waiting', models.JSONField(blank=True, default=dict)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('starting', 'Starting'), ('running', 'Running'), ('stopping', 'Stopping'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('stopped', 'Stopped')], default='queued', max_length=10)),
                ('attempt_number', models.PositiveIntegerField(default=1)),
                ('commits', models.JSONField(blank=True, default=dict)),
                ('avoid_nodes', models.JSONField(blank=True, default=dict)),
                ('not_before', models.DateTimeField(blank=True, null=True)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True)),
                ('hung_since', models.DateTimeField(blank=True, null=True)),
                ('retained_until', models.DateTimeField(blank=True, null=True)),
                ('kicked_at', models.DateTimeField(blank=True, db_index=True, null=True)),
                ('wake_at', models.DateTimeField(blank=True, db_index=True, null=True)),
                ('lease_until', models.DateTimeField(blank=True, null=True)),
                ('lease_token', models.CharField(blank=True, max_length=32)),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='jobs', to=settings.AUTH_USER_MODEL)),
                ('pools', models.ManyToManyField(related_name='jobs', to='pools.pool')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='jobs', to='accounts.workspace')),
            ],
            options={
                'ordering': ['-created_at', '-id'],
            },
        ),
        migrations.CreateModel(
            name='Event',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reason_code', models.CharField(blank=True, max_length=40)),
                ('reason_args', models.JSONField(blank=True, default=dict)),
                ('attempt_number', models.PositiveIntegerField(default=1)),
                ('source', models.CharField(choices=[('timeline', 'Timeline'), ('kubernetes', 'Kubernetes')], default='timeline', max_length=10)),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('warning', models.BooleanField(default=False)),
                ('state', models.CharField(blank=True, choices=[('queued', 'Queued'), ('starting', 'Starting'), ('running', 'Running'), ('stopping', 'Stopping'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('stopped', 'Stopped')], max_length=10)),
                ('uid', models.CharField(blank=True, max_length=64)),
                ('pool', models.CharField(blank=True, max_length=63)),
                ('subject', models.CharField(blank=True, max_length=253)),
                ('title', models.CharField(blank=True, max_length=128)),
                ('count', models.PositiveIntegerField(default=1)),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='events', to='jobs.job')),
            ],
            options={
                'ordering': ['at', 'id'],
            },
        ),
        migrations.CreateModel(
            name='Attempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reason_code', models.CharField(blank=True, max_length=40)),
                ('reason_args', models.JSONField(blank=True, default=dict)),
                ('number', models.PositiveIntegerField(default=1)),
                ('launch', models.JSONField(default=dict)),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('starting', 'Starting'), ('running', 'Running'), ('stopping', 'Stopping'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('stopped', 'Stopped')], default='queued', max_length=10)),
                ('diagnosed', models.JSONField(blank=True, null=True)),
                ('retry', models.BooleanField(default=False)),
                ('unreachable', models.JSONField(blank=True, default=dict)),
                ('steps', models.JSONField(blank=True, default=dict)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('admitted_at', models.DateTimeField(blank=True, null=True)),
                ('scheduled_at', models.DateTimeField(blank=True, null=True)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True)),
                ('halted_at', models.DateTimeField(blank=True, null=True)),
                ('concluded_at', models.DateTimeField(blank=True, null=True)),
                ('retained_until', models.DateTimeField(blank=True, null=True)),
                ('closed_at', models.DateTimeField(blank=True, null=True)),
                ('released_at', models.DateTimeField(blank=True, null=True)),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='attempts', to='jobs.job')),
            ],
            options={
                'ordering': ['number'],
            },
        ),
        migrations.CreateModel(
            name='JobTemplate',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200)),
                ('description', models.TextField(blank=True)),
                ('spec', models.JSONField()),
                ('spec_version', models.PositiveSmallIntegerField(default=1)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('updated_at', models.DateTimeField(auto_now=True)),
                ('owner', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='job_templates', to='accounts.workspace')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Notice',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('attempt', models.PositiveIntegerField()),
                ('occasion', models.CharField(choices=[('failed', 'Failed'), ('hung', 'Hung'), ('finished', 'Succeeded')], max_length=10)),
                ('title', models.TextField()),
                ('body', models.TextField()),
                ('tries', models.PositiveSmallIntegerField(default=0)),
                ('due_at', models.DateTimeField(db_index=True, default=django.utils.timezone.now, null=True)),
                ('channel', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notices', to='jobs.channel')),
                ('job', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='notices', to='jobs.job')),
            ],
        ),
        migrations.CreateModel(
            name='Subscription',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('occasion', models.CharField(choices=[('failed', 'Failed'), ('hung', 'Hung'), ('finished', 'Succeeded')], max_length=10)),
                ('channel', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='subscriptions', to='jobs.channel')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='subscriptions', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='Upload',
            fields=[
                ('id', models.CharField(max_length=32, primary_key=True, serialize=False)),
                ('name', models.CharField(max_length=200)),
                ('digest', models.CharField(max_length=64)),
                ('size', models.PositiveBigIntegerField(help_text='Bytes, packed.')),
                ('file_count', models.PositiveIntegerField()),
                ('top_names', models.JSONField(default=list, help_text='The first few names in the code directory.')),
                ('wanted_at', models.DateTimeField(db_index=True)),
                ('copies', models.ManyToManyField(related_name='+', to='pools.storage')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uploads', to='accounts.workspace')),
            ],
        ),
        migrations.CreateModel(
            name='GitToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.SlugField(db_index=False, max_length=63, verbose_name='name')),
                ('server', models.CharField(max_length=300, verbose_name='server')),
                ('username', models.CharField(blank=True, max_length=200, verbose_name='user name')),
                ('secret', accounts.encryption.EncryptedTextField(verbose_name='token')),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('owner', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='git_tokens', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='git_tokens', to='accounts.workspace')),
            ],
            options={
                'ordering': ['name'],
                'constraints': [models.UniqueConstraint(fields=('owner', 'name'), name='one_git_token_per_name')],
            },
        ),
        migrations.CreateModel(
            name='Instance',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('reason_code', models.CharField(blank=True, max_length=40)),
                ('reason_args', models.JSONField(blank=True, default=dict)),
                ('pool', models.CharField(max_length=63)),
                ('name', models.CharField(max_length=63)),
                ('role', models.CharField(max_length=20)),
                ('rank', models.PositiveIntegerField()),
                ('uid', models.CharField(blank=True, max_length=64)),
                ('node', models.CharField(blank=True, max_length=253)),
                ('address', models.CharField(blank=True, max_length=45)),
                ('image_digest', models.TextField(blank=True)),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('running', 'Running'), ('succeeded', 'Succeeded'), ('failed', 'Failed'), ('stopped', 'Stopped')], default='pending', max_length=10)),
                ('exit_code', models.IntegerField(blank=True, null=True)),
                ('alive', models.BooleanField(default=False)),
                ('troubled_since', models.DateTimeField(blank=True, null=True)),
                ('started_at', models.DateTimeField(blank=True, null=True)),
                ('finished_at', models.DateTimeField(blank=True, null=True)),
                ('logs_drained', models.BooleanField(default=False)),
                ('attempt', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='instances', to='jobs.attempt')),
            ],
            options={
                'ordering': ['rank'],
                'indexes': [models.Index(condition=models.Q(('state', 'failed')), fields=['pool', '-finished_at'], name='failed_instances')],
                'constraints': [models.UniqueConstraint(fields=('attempt', 'rank'), name='one_instance_per_rank')],
            },
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['-created_at', '-id'], name='jobs_job_created_f3f2db_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['workspace', '-created_at'], name='jobs_job_workspa_1cb970_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['state', '-created_at'], name='jobs_job_state_cd9544_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['owner', '-created_at'], name='jobs_job_owner_i_6da30c_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(fields=['kind', '-created_at'], name='jobs_job_kind_3b90ad_idx'),
        ),
        migrations.AddIndex(
            model_name='job',
            index=models.Index(condition=models.Q(('state', 'failed')), fields=['finished_at'], name='failed_jobs'),
        ),
        migrations.AddConstraint(
            model_name='job',
            constraint=models.UniqueConstraint(condition=models.Q(('idempotency_key', ''), _negated=True), fields=('owner', 'idempotency_key'), name='one_job_per_idempotency_key'),
        ),
        migrations.AddIndex(
            model_name='event',
            index=models.Index(fields=['job', 'source', 'at'], name='jobs_event_job_id_c8a855_idx'),
        ),
        migrations.AddConstraint(
            model_name='event',
            constraint=models.UniqueConstraint(condition=models.Q(('uid', ''), _negated=True), fields=('job', 'uid'), name='one_event_per_uid'),
        ),
        migrations.AddIndex(
            model_name='attempt',
            index=models.Index(condition=models.Q(('released_at', None)), fields=['job'], name='unreleased_attempts'),
        ),
        migrations.AddConstraint(
            model_name='attempt',
            constraint=models.UniqueConstraint(fields=('job', 'number'), name='one_attempt_per_number'),
        ),
        migrations.AddConstraint(
            model_name='jobtemplate',
            constraint=models.UniqueConstraint(fields=('workspace', 'name'), name='one_template_per_name'),
        ),
        migrations.AddConstraint(
            model_name='notice',
            constraint=models.UniqueConstraint(fields=('job', 'attempt', 'occasion', 'channel'), name='one_notice'),
        ),
        migrations.AddConstraint(
            model_name='subscription',
            constraint=models.UniqueConstraint(fields=('user', 'channel', 'occasion'), name='one_subscription'),
        ),
    ]
