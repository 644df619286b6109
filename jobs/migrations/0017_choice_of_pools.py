from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0016_upload_sent_as")]

    operations = [
        migrations.AddField("job", "assignment", models.JSONField(blank=True, default=list)),
        migrations.AddField("job", "ruled_out", models.JSONField(blank=True, default=list)),
    ]
