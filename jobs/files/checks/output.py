"""Where a job's results go, and whose folder a continued job shares."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.files.checks.mounts import why_unmountable
from jobs.findings import Finding, error, warning
from jobs.models import ACTIVE_STATES, Job
from jobs.plan import Plan
from jobs.render.storage import is_read_only
from jobs.spec import JobSpec, Task


def settle_continues(spec: JobSpec, workspace: Workspace) -> Iterator[Finding]:
    """Make `continues` the name of the folder: a job that continued another has none of its own."""
    if not spec.continues:
        return
    earlier = _sharing(spec.continues, workspace).first()
    if earlier is None:
        yield error("continues", _("This workspace has no job “%(id)s”."), id=spec.continues)
    else:
        spec.continues = earlier.spec.get("continues") or earlier.pk


def check_output(plan: Plan, workspace: Workspace) -> Iterator[Finding]:
    spec, pools = plan.spec, plan.launch.pools
    for task in spec.tasks:
        if task.output:
            storage, field = (
                pools[task.pool].storage[task.output.storage],
                spec.field_of(task, "output.storage"),
            )
            if why := why_unmountable(storage, pools[task.pool]):
                yield error(field, why)
            elif storage.read_only:
                yield error(field, _("The storage “%(name)s” is read-only."), name=storage.name)
    with_output = [task for task in spec.tasks if task.output or pools[task.pool].local]
    field = spec.field_of(spec.tasks[0], "output")
    if spec.continues and not with_output:
        yield error(field, _("To continue a job, choose the output folder that it had."))
    elif spec.continues:
        yield from _check_continued(plan, workspace, with_output)
    elif not with_output and not any(_writes_to_storage(plan, task) for task in spec.tasks):
        message = _(
            "Nothing that this job writes will outlive it, but for its log. "
            "Choose an output folder to keep checkpoints."
        )
        yield warning(field, message)


def _writes_to_storage(plan: Plan, task: Task) -> bool:
    return not all(is_read_only(plan.launch.pools[task.pool], mount) for mount in task.mounts)


def _check_continued(plan: Plan, workspace: Workspace, tasks: list[Task]) -> Iterator[Finding]:
    earlier = _sharing(plan.spec.continues, workspace).exclude(pk=plan.launch.job_id)
    if busy := earlier.filter(state__in=ACTIVE_STATES).first():
        yield warning(
            "continues", _("%(job)s has not ended, and writes to the same output folder."), job=busy
        )
    if latest := earlier.first():
        places = [(task.pool, task.output) for task in JobSpec.model_validate(latest.spec).tasks]
        if not any((task.pool, task.output) in places for task in tasks):
            message = _("%(job)s had its output in another pool or folder, so its files may not be here.")
            yield warning(plan.spec.field_of(tasks[0], "output"), message, job=latest)


def _sharing(name: str, workspace: Workspace) -> QuerySet[Job]:
    return workspace.jobs.filter(Q(pk=name) | Q(spec__continues=name), delete_requested_at=None)
