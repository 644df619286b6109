import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def user_field():
    return models.ForeignKey(
        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
    )


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_sso_confirmation")]

    operations = [
        migrations.AddField("auditentry", "actor", user_field()),
        migrations.AddField("auditentry", "affected", user_field()),
        migrations.AddField("auditentry", "changes", models.JSONField(blank=True, default=list)),
    ]
