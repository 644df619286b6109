from django.db import migrations

STEPS = {
    "let_in": "dequeued",
    "closed": "stop_requested",
    "down": "stopped",
    "deleted": "delete_requested",
    "cleared": "deleted",
}


def rename_steps(apps, schema_editor):
    """Only the steps of an attempt that is not released are ever read."""
    for attempt in apps.get_model("jobs", "Attempt").objects.exclude(phase="released").only("steps"):
        attempt.steps = {
            pool: {STEPS.get(step, step): at for step, at in steps.items()} for pool, steps in attempt.steps.items()
        }
        attempt.save(update_fields=["steps"])


class Migration(migrations.Migration):
    dependencies = [("jobs", "0006_one_lease")]

    operations = [migrations.RunPython(rename_steps)]
