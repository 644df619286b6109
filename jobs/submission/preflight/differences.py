"""What would make a job's result depend on which of its pools it gets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from jobs.planning import Finding, JobSpec, Plan, Task, error, warning
from jobs.submission.preflight.preparing import PreparedJob
from jobs.submission.preflight.targets import storage_by_field
from jobs.submission.same_files import storage_identity, written_storage
from pools import capacity
from pools.models import Pool
from pools.snapshot import PoolSnapshot


class Place(NamedTuple):
    """A pool, and a plan that has the task in it."""

    pool: Pool
    plan: Plan

    @property
    def snapshot(self) -> PoolSnapshot:
        return self.plan.resolved.pools[self.pool.name]

    @property
    def cards(self) -> int:
        return max(each.size.accelerators for each in self.plan.instances_in(self.pool.name))

    @property
    def architectures(self) -> set[str]:
        return {node.arch for node in capacity.layout(self.pool) or () if node.arch}


def sees_room(pool: Pool) -> bool:
    return not pool.queue_system and capacity.layout(pool) is not None


def check_differences(spec: JobSpec, ways: Sequence[PreparedJob]) -> Iterator[Finding]:
    places = {pool.name: Place(pool, way.plan) for way in ways for pool in way.pools}
    for task in (task for task in spec.tasks if task.other_pools):
        first, *others = (places[name] for name in task.pools)
        for other in others:
            yield from _check_hardware(spec, task, first, other)
            yield from _check_storage(spec, task, first, other)
        for name in (name for name in task.pools if not sees_room(places[name].pool)):
            message = _(
                "Trainshed cannot see what is free in pool %(pool)s. The job goes there only if no other "
                "has room, and then waits there."
            )
            yield warning(spec.field_of(task, "other_pools"), message, pool=name)


def _check_hardware(spec: JobSpec, task: Task, first: Place, other: Place) -> Iterator[Finding]:
    field, names = spec.field_of(task, "other_pools"), {"first": first.pool.name, "other": other.pool.name}
    if first.cards != other.cards:
        message = _(
            "An instance has %(here)d accelerators in pool %(first)s, but %(there)d in %(other)s. "
            "Give it a custom size, to have the same in both."
        )
        yield (error if spec.split else warning)(field, message, here=first.cards, there=other.cards, **names)
    if first.cards and other.cards and first.snapshot.profile.vendor != other.snapshot.profile.vendor:
        message = _(
            "Pools %(first)s and %(other)s have accelerators of different vendors, which need different "
            "images. Name only the pools that the image is built for."
        )
        yield error(field, message, **names)
    elif (here := first.architectures) and (there := other.architectures) and here != there:
        message = _("The job may run on %(architectures)s, so its image must be built for each.")
        yield warning(spec.field_of(task, "image"), message, architectures=", ".join(sorted(here | there)))


def _check_storage(spec: JobSpec, task: Task, first: Place, other: Place) -> Iterator[Finding]:
    used = storage_by_field(task)
    if task.code and task.code.source == "volume":
        used["code.storage"] = task.code.storage
    written = {each.name for place in (first, other) for each in written_storage(task, place.snapshot)}
    for name, field in {name: field for field, name in reversed(used.items())}.items():
        having = (place for place in (first, other) if name in place.snapshot.storage)
        if (
            len({storage_identity(each.snapshot.storage[name], each.pool, each.snapshot) for each in having})
            < 2
        ):
            continue
        message = _("The storage “%(name)s” may hold other files in pool %(other)s than in %(first)s.")
        if name in written:
            message += " " + _("Once the job has run, its retries stay where its files are.")
        values = {"name": name, "first": first.pool.name, "other": other.pool.name}
        yield warning(spec.field_of(task, field), message, **values)
