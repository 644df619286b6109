"""What older audit entries said in `detail` becomes their `changes`, which pages can put into words."""

import re

from django.db import migrations

API_NAMES = {"is_active": "enabled", "is_superuser": "site_admin"}
FIELD = re.compile(r"([a-z_]+)(?:=(True|False))?")


def detail_to_changes(action, detail):
    noun, _dot, verb = action.partition(".")
    if noun in ("member", "group"):
        return [{"field": "role", "new": detail}]
    if verb == "prioritize":
        return [{"field": "priority", "new": detail}]
    fields = [FIELD.fullmatch(part) for part in detail.split(", ")]
    if not all(fields) or (verb != "update" and action != "user.create"):
        return []
    return [
        {"field": API_NAMES.get(field[1], field[1])} | ({"new": field[2] == "True"} if field[2] else {})
        for field in fields
    ]


def convert_details(apps, _editor):
    entries = apps.get_model("accounts", "AuditEntry").objects.exclude(detail="").order_by()
    for action, detail in list(entries.values_list("action", "detail").distinct()):
        if changes := detail_to_changes(action, detail):
            entries.filter(action=action, detail=detail).update(changes=changes)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_audit_changes")]

    operations = [migrations.RunPython(convert_details, migrations.RunPython.noop)]
