import accounts.encryption
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


def confirm_present_users(apps, _schema_editor):
    """Their tokens go on working until they have had time to sign in."""
    apps.get_model("accounts", "User").objects.exclude(sso_subject="").update(sso_confirmed_at=timezone.now())


class Migration(migrations.Migration):

    dependencies = [
        ('accounts', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='RefreshToken',
            fields=[
                ('user', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to=settings.AUTH_USER_MODEL)),
                ('secret', accounts.encryption.EncryptedTextField()),
                ('used_at', models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name='user',
            name='sso_confirmed_at',
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.RunPython(confirm_present_users, migrations.RunPython.noop),
    ]
