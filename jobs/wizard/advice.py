"""What the wizard says while the user types: what each pool would give, and the kind's hints."""

from collections import Counter
from dataclasses import dataclass, field

from django.utils import timezone
from django.utils.translation import gettext as _

from jobs import preflight
from jobs.admission.books import plan_to_demands
from jobs.admission.causes import Cause
from jobs.admission.ledger import Request
from jobs.admission.waiting import ledger_after_queue
from jobs.findings import Invalid
from jobs.kinds import KINDS
from jobs.kinds.base import Hint
from jobs.plan import Plan
from jobs.preflight.capacity import check_capacity
from jobs.wizard.draft import Draft
from jobs.wizard.section import Part
from pools.sizes import Size

# Only these bear on the advice, so that a slip in another field does not silence it.
JOB_FIELDS = ("kind", "workspace", "federation", "slots", "one_per_node", "priority")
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


@dataclass(frozen=True)
class Advice:
    shares: list[Share] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    instances: int = 0
    cards: int = 0
    outlook: str = ""
    tone: str = "secondary"


def advise(draft: Draft, spec: Part, job_id: str) -> Advice:
    tasks = [{"command": "COMMAND"} | only(TASK_FIELDS, task) for task in spec["tasks"]]
    try:
        drafted = preflight.draft(
            draft.user, only(JOB_FIELDS, spec) | {"name": "job", "tasks": tasks}, job_id
        )
    except Invalid as invalid:
        place = draft.place_of(invalid.findings[0].field)
        label = f"{place[0][place[1]].label}: " if place else ""
        return Advice(outlook=label + invalid.findings[0].message)
    plan = drafted.plan
    sentence, tone = outlook(drafted)
    return Advice(
        shares=[share_in(task.pool, plan) for task in plan.spec.tasks],
        hints=KINDS[plan.spec.kind].hints(plan),
        instances=len(plan.instances),
        cards=sum(each.size.accelerators for each in plan.instances),
        outlook=sentence,
        tone=tone,
    )


def only(names: tuple[str, ...], part: Part) -> Part:
    return {name: part[name] for name in names if name in part}


def share_in(pool: str, plan: Plan) -> Share:
    labels = {role.name: str(role.label) for role in KINDS[plan.spec.kind].roles}
    counts = Counter((each.role, each.size) for each in plan.instances_in(pool))
    return Share(pool, [Group(labels[role], size, count) for (role, size), count in counts.items()])


def outlook(drafted: preflight.Draft) -> tuple[str, str]:
    """Whether the job would start now, by the admitter's own rule, and the colour to say it in."""
    plan, workspace, pools = drafted.plan, drafted.workspace, drafted.pools
    for pool in pools:
        for finding in check_capacity(plan, workspace, pool):
            if finding.blocks:
                return finding.message, "danger"
    ledger = ledger_after_queue()
    request = Request("", workspace.pk, plan.spec.priority, timezone.now(), plan_to_demands(plan))
    verdict = ledger.consider(request)
    if isinstance(verdict, Cause):
        return _("It would wait. %(cause)s") % {"cause": verdict.sentence}, "warning"
    if any(pool.gang or ledger.pools[pool.name].nodes is None for pool in pools):
        return _("The cluster decides when it starts."), "secondary"
    return _("There is room for it to start now."), "success"
