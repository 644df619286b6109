"""The one definition of a job, for the wizard, the API, the CLI and imports."""

from jobs.planning.spec.parsing import parse
from jobs.planning.spec.schema import (
    FORMAT_VERSION,
    After,
    Assignment,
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
