"""The one definition of a job, for the wizard, the API, the CLI and imports."""

from jobs.spec.parsing import parse
from jobs.spec.schema import (
    FORMAT_VERSION,
    Code,
    JobSpec,
    Location,
    Mount,
    Resources,
    Retention,
    Retries,
    RoleSettings,
    Silence,
    Task,
)

__all__ = [
    "FORMAT_VERSION",
    "Code",
    "JobSpec",
    "Location",
    "Mount",
    "Resources",
    "Retention",
    "Retries",
    "RoleSettings",
    "Silence",
    "Task",
    "parse",
]
