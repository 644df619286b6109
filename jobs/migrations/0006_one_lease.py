from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_plain_names")]

    operations = [
        migrations.RenameField("job", "lease_token", "lease_holder"),
        migrations.AlterField("job", "lease_holder", models.CharField(blank=True, max_length=300)),
        migrations.RenameField("heartbeat", "at", "lease_until"),
        migrations.AlterField("heartbeat", "lease_until", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("heartbeat", "lease_holder", models.CharField(blank=True, max_length=300)),
    ]
