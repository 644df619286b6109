from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TIMES = ("admitted_at", "scheduled_at", "started_at", "halted_at", "concluded_at", "retained_until", "closed_at", "released_at")
PHASES = ("queued", "starting", "running", "retained", "terminating", "released")


def times_to_phases(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    attempts = apps.get_model("jobs", "Attempt").objects
    attempts.filter(concluded_at=None).update(retry=None)
    ids = iter(list(attempts.values_list("pk", flat=True)))
    while batch := list(attempts.filter(pk__in=list(islice(ids, 500))).only("steps", *TIMES)):
        for attempt in batch:
            convert(attempt)
        attempts.bulk_update(batch, ["phase", "phase_times", "steps"])
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table while checks are pending.


def convert(attempt: Any) -> None:
    times = {
        "starting": attempt.admitted_at,
        "running": attempt.started_at,
        "retained": attempt.retained_until and attempt.halted_at,
        "terminating": attempt.closed_at,
        "released": attempt.released_at,
    }
    attempt.phase_times = {phase: at.isoformat() for phase, at in times.items() if at}
    attempt.phase = ["queued", *attempt.phase_times][-1]
    if attempt.phase == "starting" and attempt.scheduled_at:
        let_in = {"let_in": attempt.scheduled_at.isoformat()}
        attempt.steps = {pool: attempt.steps.get(pool, {}) | let_in for pool in attempt.launch["pools"]}


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_name_search")]
    operations = [
        migrations.AddField(
            "attempt",
            "phase",
            models.CharField(choices=[(name, name.title()) for name in PHASES], default="queued", max_length=12),
        ),
        migrations.AddField("attempt", "phase_times", models.JSONField(blank=True, default=dict)),
        migrations.AlterField("attempt", "retry", models.BooleanField(null=True)),
        migrations.RunPython(times_to_phases),
        migrations.RemoveIndex("attempt", "unreleased_attempts"),
        *(migrations.RemoveField("attempt", name) for name in TIMES),
        migrations.AddIndex(
            "attempt", models.Index(condition=~models.Q(phase="released"), fields=["job"], name="unreleased_attempts")
        ),
    ]
