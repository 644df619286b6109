from datetime import datetime

from django.apps.registry import Apps
from django.db import migrations, models


def date_earlier_use(apps: Apps, _schema_editor: object) -> None:
    allocations, attempts = apps.get_model("pools", "Allocation").objects, apps.get_model("jobs", "Attempt").objects
    created = attempts.filter(pk=models.OuterRef("attempt")).values("created_at")
    allocations.update(queued_at=models.Subquery(created), used_since=models.F("created_at"))
    rows = allocations.exclude(attempt=None).exclude(pool=None).exclude(pool__gang="", pool__operator="")
    for pk, pool, resolved, steps in rows.values_list("pk", "pool__name", "attempt__resolved", "attempt__steps"):
        if resolved.get("pools", {}).get(pool, {}).get("gang"):
            taken = steps.get(pool, {})
            dequeued = taken.get("dequeued") or taken.get("let_in")  # Released attempts kept the old name.
            allocations.filter(pk=pk).update(used_since=dequeued and datetime.fromisoformat(dequeued))


class Migration(migrations.Migration):
    dependencies = [("pools", "0009_shares_and_limits"), ("jobs", "0011_earlier_faults")]
    operations = [migrations.RunPython(date_earlier_use, migrations.RunPython.noop)]
