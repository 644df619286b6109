"""The jobs that a new job waits for, and the output folders that it gets from them."""

from collections.abc import Iterator, Sequence

from django.db.models import Q, QuerySet

from accounts.models import Workspace
from core.languages import gettext as _
from jobs.models import ACTIVE_STATES, Dependency, Job, Phase, Reason, State, Why, because
from jobs.planning import Finding, JobSpec, Plan, error, warning
from jobs.planning.plan import Input
from jobs.planning.spec import Location
from jobs.submission.same_files import storage_identity
from pools.models import Pool
from pools.snapshot import PoolSnapshot

When = Dependency.When
AWAITS = {When.SUCCEEDED: Why.AWAITS_SUCCESS, When.FAILED: Why.AWAITS_FAILURE}
RULED_OUT = {
    State.SUCCEEDED: Why.EARLIER_SUCCEEDED,
    State.FAILED: Why.EARLIER_FAILED,
    State.STOPPED: Why.EARLIER_STOPPED,
}


def sharing_folder(name: str, workspace: Workspace) -> QuerySet[Job]:
    return workspace.jobs.filter(Q(pk=name) | Q(spec__continues=name))


def dependencies_of(spec: JobSpec, workspace: Workspace) -> list[Dependency]:
    """Return those of a new job, unsaved."""
    named = _named(spec, workspace)
    found = [_on(named[each.job], When(each.when)) for each in spec.after if each.job in named]
    if spec.continues:
        may_write = Q(state__in=ACTIVE_STATES) | Q(attempts__phase=Phase.TERMINATING)
        busy = sharing_folder(spec.continues, workspace).filter(may_write).distinct()
        found += [_on(earlier, When.FOLDER_FREE) for earlier in busy]
    return found


def why_awaited(dependency: Dependency) -> Reason:
    return because(AWAITS.get(When(dependency.when), Why.AWAITS_END), job=str(dependency))


def why_ruled_out(dependency: Dependency, earlier: Job | None) -> Reason | None:
    """Return why a dependency can no longer be met, if so."""
    if dependency.when == When.FOLDER_FREE:
        return None
    ended_by_deletion = (
        earlier and earlier.delete_requested_at and earlier.state not in (State.SUCCEEDED, State.FAILED)
    )
    if earlier is None or ended_by_deletion:
        return because(Why.EARLIER_DELETED, job=str(dependency))
    if earlier.finished and dependency.when not in (When.ENDED, earlier.state):
        return because(RULED_OUT[State(earlier.state)], job=str(dependency))
    return None


def check_after(spec: JobSpec, workspace: Workspace) -> Iterator[Finding]:
    named, seen = _named(spec, workspace), set()
    for each in spec.after:
        if not (earlier := named.get(each.job)):
            yield error("after", _("This workspace has no job “%(id)s”."), id=each.job)
        elif each.job in seen:
            yield error("after", _("%(name)s is in the list twice."), name=each.job)
        elif why_ruled_out(_on(earlier, When(each.when)), earlier):
            message = _(
                "%(job)s has ended in another way than this job waits for. To run anyway, wait for its end."
            )
            yield error("after", message, job=earlier)
        seen.add(each.job)


def check_inputs(plan: Plan, workspace: Workspace, pools: Sequence[Pool]) -> Iterator[Finding]:
    message = _(
        "%(job)s has no output folder that pool %(pool)s can mount, so $%(variable)s is not set there."
    )
    named = _named(plan.spec, workspace)
    unsure = _(
        "%(job)s may run in a pool whose output folder pool %(pool)s cannot mount. "
        "$%(variable)s is then not set."
    )
    for pool in pools:
        given = {each.job for each in plan.resolved.inputs.get(pool.name, [])}
        for number, each in enumerate(plan.spec.after, 1):
            earlier, variable = named.get(each.job), "INPUT_DIR" if number == 1 else f"INPUT_DIR_{number}"
            values = {"job": earlier or each.job, "pool": pool.name, "variable": variable}
            if each.job not in given:
                yield warning("after", message, **values)
            elif earlier and _may_be_out_of_reach(earlier, pool, plan.resolved.pools[pool.name], workspace):
                yield warning("after", unsure, **values)


def inputs_of(
    spec: JobSpec,
    workspace: Workspace,
    job_id: str,
    pools: Sequence[Pool],
    snapshots: dict[str, PoolSnapshot],
) -> dict[str, list[Input]]:
    """Return, by pool, the output folders of the jobs in `after` that it can reach."""
    if not spec.after:
        return {}
    dependencies = list(Dependency.objects.filter(job=job_id)) or dependencies_of(spec, workspace)
    with_output = [each for each in dependencies if each.folder and each.when != When.FOLDER_FREE]
    return {
        pool.name: [
            found for each in with_output if (found := _input(each, pool, snapshots[pool.name], workspace))
        ]
        for pool in pools
    }


def _may_be_out_of_reach(earlier: Job, pool: Pool, snapshot: PoolSnapshot, workspace: Workspace) -> bool:
    if earlier.finished or not earlier.has_choice:
        return False
    places = output_places(earlier)
    for assignment in JobSpec.model_validate(earlier.spec).assignments():
        dependency = Dependency(
            earlier_id=earlier.pk, outputs={name: places[name] for name, _count in assignment}
        )
        if not _input(dependency, pool, snapshot, workspace):
            return True
    return False


def _named(spec: JobSpec, workspace: Workspace) -> dict[str, Job]:
    ids = [each.job for each in spec.after]
    return workspace.jobs.filter(delete_requested_at=None).defer("secrets").in_bulk(ids)


def _on(earlier: Job, when: When) -> Dependency:
    dependency = Dependency(
        earlier_id=earlier.pk,
        earlier_name=earlier.name,
        when=when,
        folder=folder_of(earlier),
        outputs=output_places(earlier),
    )
    dependency.met = is_over(earlier) and not why_ruled_out(dependency, earlier)
    return dependency


def is_over(job: Job) -> bool:
    return job.finished and job.latest_attempt.is_over


def folder_of(earlier: Job) -> str:
    return "" if earlier.finished and not earlier.started_at else earlier.output_name


def output_places(earlier: Job) -> dict[str, dict[str, str] | None]:
    """Return each task's `output`, by the pool that it ran in or may yet run in."""
    spec = earlier.spec["tasks"]
    named = {
        pool: task.get("output") for task in spec for pool in (task["pool"], *task.get("other_pools", ()))
    }
    return {pool: named[pool] for pool in earlier.pool_names} if earlier.finished else named


def _input(dependency: Dependency, pool: Pool, snapshot: PoolSnapshot, workspace: Workspace) -> Input | None:
    job, folder = dependency.earlier_id, dependency.folder
    for name, output in sorted(dependency.outputs.items(), key=lambda each: each[0] != pool.name):
        if not (source := pool if name == pool.name else Pool.objects.filter(name=name).first()):
            continue
        if output is None:
            if source.local and pool.local:
                return Input(job=job, path=folder)
            continue
        place, theirs = (
            Location.model_validate(output),
            snapshot if source == pool else source.snapshot(workspace),
        )
        if place.storage not in theirs.storage:
            continue
        wanted = storage_identity(theirs.storage[place.storage], source, theirs)
        for storage in snapshot.storage.values():
            if storage.mountable and storage_identity(storage, pool, snapshot) == wanted:
                return Input(job=job, storage=storage.name, path=f"{place.path}/{folder}".lstrip("/"))
    return None
