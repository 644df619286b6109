"""A job with a choice of pools is checked in each of them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.utils.translation import gettext as _

from accounts.models import User, Workspace
from jobs.planning import KINDS, Finding, Invalid, JobSpec, error, invalid, make_plan, require, warning
from jobs.planning.demands import plan_to_demand
from jobs.planning.spec import Assignment
from jobs.planning.spec.schema import MAX_ASSIGNMENTS
from jobs.submission.preflight import targets
from jobs.submission.preflight.capacity import check_capacity, empty_nodes
from jobs.submission.preflight.differences import check_differences, sees_room
from jobs.submission.preflight.preparing import PreparedJob, prepare_new
from pools import capacity
from pools.access import federations_for, pools_for
from pools.capacity.packing import fits
from pools.models import Pool


def prepare_ways(spec: JobSpec, user: User, workspace: Workspace, job_id: str) -> PreparedJob:
    """Plan a new job in each of its pools. Raises `Invalid` if there is nothing to plan in one of them."""
    require(targets.check_kind(spec))
    findings = [] if spec.tasks[0].pool else _take_pools_of_federation(spec, user, workspace, job_id)
    require([*_check_named(spec), *_check_split(spec)])
    if spec.split and not spec.has_choice:
        findings.append(warning("split", _("This has no effect: the task has only one pool.")))
    ways = []
    for assignment in [*spec.assignments(), *_sample_splits(spec)]:
        way = spec.assigned(assignment)
        try:
            ways.append(prepare_new(way, user, workspace, job_id))
        except Invalid as failure:
            found = (_as_submitted(spec, way, each) for each in failure.findings)
            raise Invalid(_told_where(spec, way, each) if ways else each for each in found) from None
    findings += merged(spec, ways, [way.findings for way in ways])
    findings += check_differences(spec, _unsplit(spec, ways))
    pools = list({pool.name: pool for way in ways for pool in way.pools}.values())
    return PreparedJob(spec, workspace, ways[0].plan, pools, ways, findings=findings)


def merged(spec: JobSpec, ways: Sequence[PreparedJob], found: Sequence[list[Finding]]) -> list[Finding]:
    """Return what was found in each way, with the fields of the spec as it was submitted."""
    if len(ways) == 1:
        return found[0]
    unsplit = found[: len(_unsplit(spec, ways))]  # The splits come last.
    everywhere = [each for each in found[0] if all(each in others for others in unsplit)]
    findings, told = list(everywhere), {each.message for some in unsplit for each in some}
    for way, own in zip(ways, found, strict=True):
        for each in own:
            if each not in everywhere and not (_is_split(spec, way.spec) and each.message in told):
                findings.append(_told_where(spec, way.spec, _as_submitted(spec, way.spec, each)))
    return findings


def check_room_somewhere(drafted: PreparedJob) -> Iterator[Finding]:
    """Refuse a job that could never start. One pool that is too small for it does no harm."""
    spec, ways = drafted.spec, _unsplit(drafted.spec, drafted.ways)
    found = [_capacity_findings(way) for way in ways]
    findings = merged(spec, ways, found)
    fits_whole = not all(any(each.blocks for each in own) for own in found)
    if spec.split and spec.has_choice:
        yield from (each for each in findings if not each.blocks)
        if fits_whole:
            return
        if (most := _most_when_split(ways)) < spec.tasks[0].instances:
            message = _("Even if they were empty, these pools together could take only %(most)d instances.")
            yield error("tasks.0.instances", message, most=most)
        else:
            yield warning("split", _("No single pool can take this job, so it will always be split."))
    else:
        yield from (replace(each, blocks=each.blocks and not fits_whole) for each in findings)


def _take_pools_of_federation(spec: JobSpec, user: User, workspace: Workspace, job_id: str) -> list[Finding]:
    """Give the task those that suit it, and return a warning for each of the others."""
    federation = federations_for(user, workspace).filter(name=spec.federation).first()
    if federation is None:
        raise invalid("federation", _("You have no federation “%(name)s”."), name=spec.federation)
    task, suitable, faults = spec.tasks[0], [], {}
    for pool in pools_for(user, workspace).filter(federations=federation).order_by("name"):
        try:
            way = prepare_new(spec.assigned(((pool.name, task.instances),)), user, workspace, job_id)
            require(way.errors)
            if not (_most_in(way) if spec.split and sees_room(pool) else None):
                require(each for each in _capacity_findings(way) if each.blocks)
        except Invalid as failure:
            faults[pool.name] = failure.findings
        else:
            suitable.append(pool.name)
    if not suitable:
        raise Invalid(dict.fromkeys(each for findings in faults.values() for each in findings))
    if len(suitable) > MAX_ASSIGNMENTS:
        message = _("More than %(limit)d of this federation's pools suit the job. Name those to use.")
        raise invalid("tasks.0.pool", message, limit=MAX_ASSIGNMENTS)
    task.pool, *task.other_pools = suitable
    message = _("Pool %(pool)s is left out. %(cause)s")
    return [
        warning("federation", message, pool=name, cause=found[0].message) for name, found in faults.items()
    ]


def _check_named(spec: JobSpec) -> Iterator[Finding]:
    named = [name for task in spec.tasks for name in task.pools]
    local = set(Pool.objects.filter(name__in=named, driver="local").values_list("name", flat=True))
    for task in (task for task in spec.tasks if task.other_pools):
        field = spec.field_of(task, "other_pools")
        if not local.isdisjoint(task.pools):
            yield error(field, _("The local pool cannot be one of several pools to choose from."))
        for name in (name for name in task.pools if named.count(name) > 1):
            yield error(field, _("A job has one task in each pool, and %(pool)s has one."), pool=name)


def _check_split(spec: JobSpec) -> Iterator[Finding]:
    if not spec.split:
        return
    kind = KINDS[spec.kind]
    if len(spec.tasks) > 1:
        yield error("split", _("Only a job with one task can be split."))
    elif not kind.runs_across_pools:
        yield error("split", _("A %(kind)s job runs in one pool, so it cannot be split."), kind=kind.label)
    elif spec.min_instances:
        yield error("split", _("An elastic job cannot be split."))
    elif any(role.instances is not None for role in spec.tasks[0].roles.values()):
        yield error("split", _("A job whose roles have their own counts cannot be split."))
    elif not spec.federation:
        yield error("federation", _("A job that may be split needs a federation of its pools."))


def _sample_splits(spec: JobSpec) -> list[Assignment]:
    """Return splits that together use every pool, since some checks apply only across pools."""
    task = spec.tasks[0]
    half = task.instances // 2
    others = task.other_pools if spec.split and half else []
    return [((task.pool, task.instances - half), (other, half)) for other in others]


def _is_split(spec: JobSpec, way: JobSpec) -> bool:
    return len(way.tasks) > len(spec.tasks)


def _unsplit(spec: JobSpec, ways: Sequence[PreparedJob]) -> list[PreparedJob]:
    return [way for way in ways if not _is_split(spec, way.spec)]


def _as_submitted(spec: JobSpec, way: JobSpec, finding: Finding) -> Finding:
    if not (path := re.fullmatch(r"tasks\.(\d+)\.(.+)", finding.field)):
        return finding
    position, name = 0 if _is_split(spec, way) else int(path[1]), path[2]
    if name == "pool" and way.tasks[int(path[1])].pool != spec.tasks[position].pool:
        name = "other_pools"
    return replace(finding, field=f"tasks.{position}.{name}")


def _told_where(spec: JobSpec, way: JobSpec, finding: Finding) -> Finding:
    """Return the finding with a message that says in which of the job's pools it holds."""
    pools = [task.pool for task in way.tasks]
    if _is_split(spec, way):
        message = _("If the job is split: %(finding)s")
    elif set(pools).isdisjoint(re.findall(r"[a-z0-9-]+", finding.message)):
        message = _("In %(pools)s: %(finding)s")
    else:
        return finding
    return replace(finding, message=message % {"pools": ", ".join(pools), "finding": finding.message})


def _capacity_findings(way: PreparedJob) -> list[Finding]:
    return [each for pool in way.pools for each in check_capacity(way.plan, way.workspace, pool)]


def _most_in(way: PreparedJob) -> int:
    """Return how many of the task's instances its pool could ever take."""

    def too_many(count: int) -> bool:
        plan = make_plan(way.plan.resolved.model_copy(update={"spec": way.plan.spec.with_instances(count)}))
        return any(each.blocks for each in _capacity_findings(replace(way, plan=plan)))

    return bisect_left(range(1, way.spec.tasks[0].instances + 1), True, key=too_many)


def _most_when_split(ways: Sequence[PreparedJob]) -> int:
    seen = [way for way in ways if sees_room(way.pools[0])]
    # Pools on one cluster may share nodes, which then count once.
    nodes = (node for way in seen for node in capacity.layout(way.pools[0]) or ())
    room = {uid: each for of_arch in empty_nodes(nodes) for uid, each in of_arch.items()}
    demand = plan_to_demand(ways[0].plan, ways[0].pools[0].name)
    counts = range(1, ways[0].spec.tasks[0].instances + 1)
    on_nodes = bisect_left(counts, True, key=lambda count: not fits(demand.heaviest(count), room))
    return min(on_nodes, sum(map(_most_in, seen)))
