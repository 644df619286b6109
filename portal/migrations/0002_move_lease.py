from django.db import migrations


def carry_over(apps, schema_editor):
    """A watcher of the last release may still run, and its successor must wait for its lease to lapse."""
    for lease in apps.get_model("portal", "Lease").objects.filter(name="watcher").exclude(holder=""):
        apps.get_model("jobs", "Heartbeat").objects.create(
            name="active watcher", lease_holder=lease.holder, lease_until=lease.expires_at
        )


class Migration(migrations.Migration):
    dependencies = [("portal", "0001_initial"), ("jobs", "0006_one_lease")]

    operations = [migrations.RunPython(carry_over), migrations.DeleteModel("Lease")]
