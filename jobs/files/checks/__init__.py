"""Pre-flight checks of a job's code, mounts and output."""

from collections.abc import Iterator

from accounts.models import User, Workspace
from jobs.files.checks.code import check_code, check_tools
from jobs.files.checks.mounts import check_mounts
from jobs.files.checks.output import check_output
from jobs.findings import Finding
from jobs.plan import Plan


def check_files(plan: Plan, user: User, workspace: Workspace) -> Iterator[Finding]:
    """Those that need no network."""
    for task in plan.spec.tasks:
        yield from check_code(plan, task, user, workspace)
        yield from check_tools(plan, task)
        yield from check_mounts(plan, task)
    yield from check_output(plan, workspace)
