from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def index_names(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Without it, a search for part of a name reads every job. SQLite has no such index."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        schema_editor.execute("CREATE INDEX job_name_parts ON jobs_job USING gin (UPPER(name) gin_trgm_ops)")


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    operations = [
        migrations.RunPython(index_names, lambda apps, editor: editor.execute("DROP INDEX IF EXISTS job_name_parts"))
    ]
