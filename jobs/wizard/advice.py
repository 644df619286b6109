"""What the wizard says while the user types: what each pool would give, and the kind's hints."""

from collections import Counter
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from jobs import preflight
from jobs.admission.waiting import room
from jobs.findings import Invalid
from jobs.kinds import KINDS
from jobs.kinds.base import Hint
from jobs.preflight.capacity import check_capacity
from jobs.wizard.draft import Draft
from jobs.wizard.section import Part
from pools.models import Pool
from pools.sizes import Size

# Only these bear on the advice, so that a slip in another field does not silence it.
JOB_FIELDS = ("kind", "workspace", "federation", "slots", "one_per_node")
TASK_FIELDS = ("pool", "instances", "flavor", "resources", "roles", "command")


@dataclass(frozen=True)
class Group:
    role: str
    size: Size
    count: int


@dataclass(frozen=True)
class Share:
    pool: str
    groups: list[Group]
    outlook: str
    tone: str


@dataclass(frozen=True)
class Advice:
    shares: list[Share] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    instances: int = 0
    cards: int = 0
    obstacle: str = ""


def advise(draft: Draft, spec: Part, job_id: str) -> Advice:
    tasks = [{"command": "COMMAND"} | only(TASK_FIELDS, task) for task in spec["tasks"]]
    try:
        drafted = preflight.draft(
            draft.user, only(JOB_FIELDS, spec) | {"name": "job", "tasks": tasks}, job_id
        )
    except Invalid as invalid:
        place = draft.place_of(invalid.findings[0].field)
        label = f"{place[0][place[1]].label}: " if place else ""
        return Advice(obstacle=label + invalid.findings[0].message)
    plan = drafted.plan
    pools = {pool.name: pool for pool in Pool.objects.filter(name__in=plan.launch.pools)}
    return Advice(
        shares=[share_in(pools[task.pool], drafted) for task in plan.spec.tasks],
        hints=KINDS[plan.spec.kind].hints(plan),
        instances=len(plan.instances),
        cards=sum(each.size.accelerators for each in plan.instances),
    )


def only(names: tuple[str, ...], part: Part) -> Part:
    return {name: part[name] for name in names if name in part}


def share_in(pool: Pool, drafted: preflight.Draft) -> Share:
    labels = {role.name: str(role.label) for role in KINDS[drafted.spec.kind].roles}
    counts = Counter((each.role, each.size) for each in drafted.plan.instances_in(pool.name))
    groups = [Group(labels[role], size, count) for (role, size), count in counts.items()]
    return Share(pool.name, groups, *outlook(pool, drafted, groups))


def outlook(pool: Pool, drafted: preflight.Draft, groups: list[Group]) -> tuple[str, str]:
    """A sentence on whether there is room, and its colour."""
    if never := next(
        (each for each in check_capacity(drafted.plan, drafted.workspace, pool) if each.blocks), None
    ):
        return never.message, "danger"
    largest = max(
        (group.size for group in groups), key=lambda size: (size.accelerators, size.cpu, size.memory)
    )
    free = room(pool, drafted.workspace, [largest])[0]
    if free is None or largest == Size() or (pool.local and not largest.accelerators):
        return "", ""
    if free >= sum(group.count for group in groups if group.size == largest):
        return _("Free now: %(count)d of this size.") % {"count": free}, "success"
    return _("Free now: only %(count)d of this size, so the job would wait.") % {"count": free}, "warning"
