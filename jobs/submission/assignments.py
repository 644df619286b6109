"""Which of a waiting job's pools are open to its next attempt."""

from typing import NamedTuple

from core.languages import gettext as _
from jobs.models import Job
from jobs.planning import JobSpec, ResolvedSpec, Task, invalid
from jobs.planning.spec import Assignment
from jobs.submission.dependencies import inputs_of, sharing_folder
from jobs.submission.same_files import storage_identity, written_storage
from pools.models import Pool
from pools.snapshot import PoolSnapshot


class Open(NamedTuple):
    assignments: list[Assignment]  # By preference. There is at least one.
    may_split: bool  # Over their pools.


def open_assignments(job: Job) -> Open:
    """Return those that reach the job's checkpoints and inputs. Raises `Invalid` if none is left."""
    spec = JobSpec.model_validate(job.spec)
    pools = {
        pool.name: pool for pool in Pool.objects.filter(name__in=job.named_pools).select_related("profile")
    }
    found = [each for each in spec.assignments() if pools.keys() >= dict(each).keys()]
    earlier = _last_run(job, spec)
    if earlier or spec.after:
        snapshots = {name: pool.snapshot(job.workspace) for name, pool in pools.items()}
        if earlier:
            found = _reaching_files(found, spec, earlier, pools, snapshots) or found
        inputs = inputs_of(spec, job.workspace, job.pk, list(pools.values()), snapshots)
        counts = {each: sum(len(inputs.get(pool, ())) for pool, _count in each) for each in found}
        found = [each for each in found if counts[each] == max(counts.values())]
    if not (found := [each for each in found if not is_ruled_out(job, each)]):
        raise invalid("", _("None of the job's pools can take it any more."))
    found = [each for each in found if not any(pools[name].closed for name, _count in each)] or found
    return Open(found, spec.split and len(found) > 1)


def is_ruled_out(job: Job, assignment: Assignment) -> bool:
    return any(dict(assignment).keys() >= set(pools) for pools in job.ruled_out)


def _last_run(job: Job, spec: JobSpec) -> ResolvedSpec | None:
    """Return the settings of the attempt whose files the next one will look for."""
    if job.started_at:
        return job.last_resolved()
    if not spec.continues:
        return None
    started = sharing_folder(spec.continues, job.workspace).exclude(started_at=None)
    latest = started.order_by("started_at").last()
    return latest.last_resolved() if latest else None


def _reaching_files(
    assignments: list[Assignment],
    spec: JobSpec,
    earlier: ResolvedSpec,
    pools: dict[str, Pool],
    snapshots: dict[str, PoolSnapshot],
) -> list[Assignment]:
    before = tuple((task.pool, task.instances) for task in earlier.spec.tasks)
    known = {pool.name: pool for pool in Pool.objects.filter(name__in=earlier.pools)}
    wanted = {
        files
        for task in earlier.spec.tasks
        if task.pool in known
        for files in _written(task, known[task.pool], earlier.pools[task.pool])
    }

    def reached(assignment: Assignment) -> set[object]:
        tasks = spec.assigned(assignment).tasks
        return {files for task in tasks for files in _written(task, pools[task.pool], snapshots[task.pool])}

    found = [
        each for each in assignments if dict(each).keys() == earlier.pools.keys() or reached(each) >= wanted
    ]
    can_repeat_split = spec.split and len(before) > 1 and pools.keys() >= earlier.pools.keys()
    if not found and can_repeat_split and sum(dict(before).values()) == spec.tasks[0].instances:
        return [before]  # Each rank finds its files only where it wrote them.
    return found


def _written(task: Task, pool: Pool, snapshot: PoolSnapshot) -> set[object]:
    return {storage_identity(each, pool, snapshot) for each in written_storage(task, snapshot)}
