"""Where a job's results go, and whose folder a continued job shares."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet

from accounts.models import Workspace
from core.languages import gettext as _
from jobs.files.output import moved_outputs
from jobs.models import ACTIVE_STATES, Job, State
from jobs.planning import KINDS, Finding, JobSpec, Plan, Task, error, warning
from jobs.planning.render.storage import writes_to_storage
from jobs.submission.dependencies import sharing_folder
from jobs.submission.preflight.files.mounts import why_unmountable


def resolve_continues(spec: JobSpec, workspace: Workspace) -> Iterator[Finding]:
    """Make `continues` the name of the folder: a job that continued another has none of its own."""
    if not spec.continues:
        return
    earlier = _sharing(spec.continues, workspace).first()
    if earlier is None:
        yield error("continues", _("This workspace has no job “%(id)s”."), id=spec.continues)
    else:
        spec.continues = earlier.output_name


def check_output(plan: Plan, workspace: Workspace) -> Iterator[Finding]:
    spec, pools = plan.spec, plan.resolved.pools
    for task in spec.tasks:
        if task.output:
            storage = pools[task.pool].storage[task.output.storage]
            field = spec.field_of(task, "output.storage")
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
    elif not KINDS[spec.kind].has_results:
        return
    elif not with_output and not any(writes_to_storage(pools[task.pool], task) for task in spec.tasks):
        message = _(
            "Nothing that this job writes will outlive it, but for its log. "
            "Choose an output folder to keep checkpoints."
        )
        yield warning(field, message)


def _check_continued(plan: Plan, workspace: Workspace, tasks: list[Task]) -> Iterator[Finding]:
    earlier = _sharing(plan.spec.continues, workspace).exclude(pk=plan.resolved.job_id)
    if busy := earlier.filter(state__in=ACTIVE_STATES).first():
        yield warning("continues", _("%(job)s has not ended, so this job will wait for it."), job=busy)
    if latest := earlier.first():
        places = [(pool, task.output) for pool, task in _tasks_by_pool(latest).items()]
        if not any((task.pool, task.output) in places for task in tasks):
            message = _("%(job)s had its output in another pool or folder, so its files may not be here.")
            yield warning(plan.spec.field_of(tasks[0], "output"), message, job=latest)
        elif ran_with := latest.last_resolved():
            for task, moved in moved_outputs(ran_with, plan.resolved):
                yield warning(plan.spec.field_of(task, "output"), "%(moved)s", moved=moved)


def check_owner(plan: Plan, workspace: Workspace) -> Iterator[Finding]:
    """Refuse to continue a job under another user ID than the one that owns its files."""
    if not plan.spec.continues:
        return
    earlier = _sharing(plan.spec.continues, workspace).exclude(pk=plan.resolved.job_id)
    never_ran = Q(started_at=None, state__in=(State.FAILED, State.STOPPED))
    latest = earlier.exclude(never_ran).first()
    before = _tasks_by_pool(latest) if latest else {}
    for task in plan.spec.tasks:
        pool, old = plan.resolved.pools[task.pool], before.get(task.pool)
        if not (old and task.output and task.output == old.output):
            continue
        has_owners = not pool.local and pool.storage[task.output.storage].type != "bucket"
        if not has_owners or task.run_as_user in (0, old.run_as_user):
            continue
        field, values = plan.spec.field_of(task, "run_as_user"), {"job": latest, "user": old.run_as_user}
        if old.group_id in (task.run_as_group, *task.groups):
            message = _(
                "%(job)s wrote its files as user %(user)d. "
                "This job can change only those that their group may."
            )
            yield warning(field, message, **values)
        else:
            message = _(
                "%(job)s wrote its files as user %(user)d, so this job could not change them. "
                "Use that user ID."
            )
            yield error(field, message, **values)


def _tasks_by_pool(job: Job) -> dict[str, Task]:
    spec = JobSpec.model_validate(job.spec)
    return {pool: spec.task_in(pool) for pool in job.pool_names}


def _sharing(name: str, workspace: Workspace) -> QuerySet[Job]:
    return sharing_folder(name, workspace).filter(delete_requested_at=None)
