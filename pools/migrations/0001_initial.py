import accounts.encryption
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import pools.validators
import re
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Installation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('identifier', models.CharField(max_length=16)),
            ],
        ),
        migrations.CreateModel(
            name='Pool',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)\\Z', 'Use letters, digits, hyphens, dots and underscores, with a letter or digit at each end.', flags=re.RegexFlag['ASCII'])], verbose_name='name')),
                ('description', models.CharField(blank=True, max_length=300, verbose_name='description')),
                ('driver', models.CharField(choices=[('local', 'This machine'), ('kubernetes', 'Kubernetes')], default='kubernetes', editable=False, max_length=16)),
                ('closed', models.BooleanField(default=False, verbose_name='closed to new jobs')),
                ('credentials', models.CharField(choices=[('upload', 'A kubeconfig, uploaded or pasted'), ('in_cluster', 'The service account that Trainshed runs as'), ('file', 'A kubeconfig file on the server')], default='upload', max_length=16, verbose_name='credentials')),
                ('kubeconfig', accounts.encryption.EncryptedTextField(blank=True, editable=False)),
                ('kubeconfig_file', models.CharField(blank=True, max_length=255, verbose_name='file on the server')),
                ('server', models.TextField(blank=True, editable=False)),
                ('namespace', models.CharField(default='default', max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)\\Z', 'A namespace has only lower-case letters, digits and hyphens.', flags=re.RegexFlag['ASCII'])], verbose_name='namespace')),
                ('node_selector', models.JSONField(blank=True, default=dict, verbose_name='node selector')),
                ('tolerations', models.JSONField(blank=True, default=list, verbose_name='tolerations')),
                ('excluded_nodes', models.JSONField(blank=True, default=list)),
                ('declared_nodes', models.PositiveIntegerField(blank=True, null=True, verbose_name='declared nodes')),
                ('declared_size', models.JSONField(blank=True, default=dict)),
                ('images', models.JSONField(blank=True, default=list, verbose_name='image catalogue')),
                ('pull_secrets', models.JSONField(blank=True, default=list, verbose_name='pull secrets')),
                ('pull_policy', models.CharField(blank=True, choices=[('', "The cluster's default"), ('IfNotPresent', 'If not present'), ('Always', 'Always'), ('Never', 'Never')], max_length=16, verbose_name='pull policy')),
                ('tools_image', models.CharField(blank=True, max_length=500, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9][-\\w.:/@]{0,499})\\Z', 'Write an image such as registry.example/train:1.4.', flags=re.RegexFlag['ASCII'])], verbose_name='tools image')),
                ('tools_tags', models.JSONField(blank=True, default=list, verbose_name='other tags of the tools image')),
                ('env', models.JSONField(blank=True, default=dict, verbose_name='default variables')),
                ('secret_env', accounts.encryption.EncryptedJSONField(blank=True, default=dict, verbose_name='secret variables')),
                ('operator', models.CharField(blank=True, choices=[('', 'Plain pods'), ('pytorchjob', 'Kubeflow PyTorchJob'), ('ascendjob', 'AscendJob')], max_length=16, verbose_name='submit jobs as')),
                ('gang', models.CharField(blank=True, choices=[('', "Trainshed's own queue"), ('volcano', 'Volcano'), ('kueue', 'Kueue')], max_length=16, verbose_name='queueing')),
                ('scheduler_name', models.CharField(blank=True, max_length=253, validators=[django.core.validators.RegexValidator('\\A(?:[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)\\Z', 'A Kubernetes name has only lower-case letters, digits, hyphens and dots.', flags=re.RegexFlag['ASCII'])], verbose_name='scheduler name')),
                ('queue', models.CharField(default='default', max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)\\Z', 'A Kubernetes name has only lower-case letters, digits, hyphens and dots.', flags=re.RegexFlag['ASCII'])], verbose_name='queue')),
                ('allows_root', models.BooleanField(default=True, verbose_name='jobs may run as root')),
                ('max_retention_seconds', models.PositiveIntegerField(default=86400, verbose_name='longest retention')),
                ('reachable', models.BooleanField(default=True, editable=False)),
                ('problem', models.TextField(blank=True, editable=False)),
                ('unreachable_since', models.DateTimeField(editable=False, null=True)),
                ('add_ons', models.JSONField(default=list, editable=False)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('updated_at', models.DateTimeField(auto_now=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Grant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('card_quota', models.PositiveIntegerField(blank=True, null=True, verbose_name='card quota')),
                ('queue', models.CharField(blank=True, max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)\\Z', 'A Kubernetes name has only lower-case letters, digits, hyphens and dots.', flags=re.RegexFlag['ASCII'])], verbose_name='queue')),
                ('workspace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='accounts.workspace', verbose_name='workspace')),
            ],
            options={
                'ordering': ['workspace__name'],
            },
        ),
        migrations.CreateModel(
            name='NodeView',
            fields=[
                ('pool', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='node_view', serialize=False, to='pools.pool')),
                ('nodes', models.JSONField()),
                ('changed_at', models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.AddField(
            model_name='pool',
            name='workspaces',
            field=models.ManyToManyField(related_name='pools', through='pools.Grant', to='accounts.workspace'),
        ),
        migrations.AddField(
            model_name='grant',
            name='pool',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='grants', to='pools.pool'),
        ),
        migrations.CreateModel(
            name='Flavor',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)\\Z', 'Use letters, digits, hyphens, dots and underscores, with a letter or digit at each end.', flags=re.RegexFlag['ASCII'])], verbose_name='name')),
                ('cpu', models.PositiveIntegerField(default=0, verbose_name='CPU')),
                ('memory', models.PositiveBigIntegerField(default=0, verbose_name='memory')),
                ('accelerators', models.PositiveIntegerField(default=0, verbose_name='cards')),
                ('storage', models.PositiveBigIntegerField(default=0, verbose_name='ephemeral storage')),
                ('is_default', models.BooleanField(default=False, verbose_name="the pool's default")),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='flavors', to='pools.pool')),
            ],
            options={
                'ordering': ['accelerators', 'cpu', 'memory', 'name'],
            },
        ),
        migrations.CreateModel(
            name='Federation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)\\Z', 'Use letters, digits, hyphens, dots and underscores, with a letter or digit at each end.', flags=re.RegexFlag['ASCII'])], verbose_name='name')),
                ('description', models.CharField(blank=True, max_length=300, verbose_name='description')),
                ('network', models.CharField(choices=[('pod', 'Routed pod addresses'), ('host', 'Host network')], default='pod', max_length=8, verbose_name='network')),
                ('probe', models.JSONField(default=dict, editable=False)),
                ('pools', models.ManyToManyField(related_name='federations', to='pools.pool', verbose_name='pools')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Allocation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('job_id', models.CharField(max_length=16)),
                ('attempt', models.PositiveIntegerField()),
                ('cards', models.PositiveIntegerField(default=0)),
                ('placement', models.JSONField(default=dict)),
                ('demand', models.JSONField(default=dict)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('released_at', models.DateTimeField(db_index=True, null=True)),
                ('owner', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='allocations', to=settings.AUTH_USER_MODEL)),
                ('workspace', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='allocations', to='accounts.workspace')),
                ('pool', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='allocations', to='pools.pool')),
            ],
        ),
        migrations.CreateModel(
            name='Profile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)\\Z', 'Use letters, digits, hyphens, dots and underscores, with a letter or digit at each end.', flags=re.RegexFlag['ASCII'])], verbose_name='name')),
                ('description', models.CharField(blank=True, max_length=300, verbose_name='description')),
                ('data', models.JSONField(blank=True, default=dict, verbose_name='settings')),
                ('built_in', models.BooleanField(default=False, editable=False)),
            ],
            options={
                'ordering': ['name'],
                'constraints': [models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='unique_profile_name', violation_error_message='This name is taken.')],
            },
        ),
        migrations.AddField(
            model_name='pool',
            name='profile',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='pools', to='pools.profile', verbose_name='profile'),
        ),
        migrations.CreateModel(
            name='Storage',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)\\Z', 'Use letters, digits, hyphens, dots and underscores, with a letter or digit at each end.', flags=re.RegexFlag['ASCII'])], verbose_name='name')),
                ('type', models.CharField(choices=[('pvc', 'Persistent volume claim'), ('nfs', 'NFS export'), ('host', 'Host folder'), ('bucket', 'S3-compatible bucket')], max_length=16, verbose_name='type')),
                ('read_only', models.BooleanField(default=False, verbose_name='read-only')),
                ('claim', models.CharField(blank=True, max_length=253, validators=[django.core.validators.RegexValidator('\\A(?:[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?)\\Z', 'A Kubernetes name has only lower-case letters, digits, hyphens and dots.', flags=re.RegexFlag['ASCII'])], verbose_name='claim')),
                ('server', models.CharField(blank=True, max_length=253, validators=[django.core.validators.RegexValidator('\\A(?:[-\\w.:\\[\\]]+)\\Z', 'Give a host name or an address, without a path.', flags=re.RegexFlag['ASCII'])], verbose_name='NFS server')),
                ('path', models.CharField(blank=True, max_length=1000, validators=[pools.validators.absolute_path], verbose_name='path')),
                ('bucket', models.CharField(blank=True, max_length=255, validators=[django.core.validators.RegexValidator('\\A(?:[A-Za-z0-9][-\\w.]{1,254})\\Z', "Give the bucket's name alone, such as training-data.", flags=re.RegexFlag['ASCII'])], verbose_name='bucket')),
                ('scheme', models.CharField(choices=[('s3', 's3:// (Amazon S3, MinIO and others)'), ('obs', 'obs:// (Huawei Cloud OBS)'), ('oss', 'oss:// (Alibaba Cloud OSS)')], default='s3', max_length=8, verbose_name='service')),
                ('endpoint', models.CharField(blank=True, max_length=500, verbose_name='endpoint')),
                ('cluster_endpoint', models.CharField(blank=True, max_length=500, verbose_name='in-cluster endpoint')),
                ('region', models.CharField(blank=True, max_length=63, validators=[django.core.validators.RegexValidator('\\A(?:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)\\Z', 'Write a region such as cn-north-4.', flags=re.RegexFlag['ASCII'])], verbose_name='region')),
                ('addressing', models.CharField(choices=[('path', 'Path: endpoint/bucket (MinIO)'), ('virtual', 'Virtual host: bucket.endpoint (OBS, OSS, Amazon S3)')], default='path', max_length=8, verbose_name='addressing')),
                ('access_key', accounts.encryption.EncryptedTextField(blank=True, validators=[django.core.validators.RegexValidator('\\A(?:[!-~]+)\\Z', 'A key has no spaces, and only ASCII characters. Copy it again.', flags=re.RegexFlag['ASCII'])], verbose_name='access key')),
                ('secret_key', accounts.encryption.EncryptedTextField(blank=True, validators=[django.core.validators.RegexValidator('\\A(?:[!-~]+)\\Z', 'A key has no spaces, and only ASCII characters. Copy it again.', flags=re.RegexFlag['ASCII'])], verbose_name='secret key')),
                ('pool', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='storage', to='pools.pool')),
                ('workspaces', models.ManyToManyField(blank=True, related_name='storage', to='accounts.workspace')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.AddConstraint(
            model_name='grant',
            constraint=models.UniqueConstraint(fields=('pool', 'workspace'), name='one_grant_per_workspace'),
        ),
        migrations.AddConstraint(
            model_name='flavor',
            constraint=models.UniqueConstraint(django.db.models.functions.text.Lower('name'), models.F('pool'), name='unique_flavor_name', violation_error_message='This name is taken.'),
        ),
        migrations.AddConstraint(
            model_name='federation',
            constraint=models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='unique_federation_name', violation_error_message='This name is taken.'),
        ),
        migrations.AddConstraint(
            model_name='allocation',
            constraint=models.UniqueConstraint(fields=('job_id', 'attempt', 'pool'), name='one_allocation'),
        ),
        migrations.AddConstraint(
            model_name='pool',
            constraint=models.UniqueConstraint(django.db.models.functions.text.Lower('name'), name='unique_pool_name', violation_error_message='This name is taken.'),
        ),
        migrations.AddConstraint(
            model_name='storage',
            constraint=models.UniqueConstraint(django.db.models.functions.text.Lower('name'), models.F('pool'), name='unique_storage_name', violation_error_message='This name is taken.'),
        ),
    ]
