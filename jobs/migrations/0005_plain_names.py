from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_settings_at_admission"), ("pools", "0003_allocation_attempt")]

    operations = [
        migrations.RenameField("attempt", "launch", "resolved"),
        migrations.RenameField("job", "kicked_at", "enqueued_at"),
    ]
