"""What the wizard says while the user types: what each pool would give, and the kind's suggestions."""

from collections import Counter
from dataclasses import dataclass, field

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from accounts.models import User
from jobs.admission.estimates import in_words, start_of
from jobs.admission.queue import load_queue
from jobs.admission.scheduler import forecast, schedule
from jobs.models import Why, because
from jobs.planning import KINDS, Invalid, Plan, Task, continuations
from jobs.planning.kinds.base import Suggestion
from jobs.submission import preflight
from jobs.web.wizard.draft import Draft
from jobs.web.wizard.section import Part
from pools.profiles.schema import common_unit
from pools.sizes import Size

# Only these bear on the advice, so that a slip in another field does not silence it.
JOB_FIELDS = (
    *("kind", "workspace", "federation", "slots", "launcher_slots", "min_instances", "one_per_node"),
    *("priority", "preemptible", "time_limit_seconds", "stop_grace_seconds", "retention", "split"),
)
FORECAST_WORK = 30_000  # Less than in the background, since the user waits for it.
TASK_FIELDS = ("pool", "other_pools", "instances", "flavor", "resources", "roles", "command")


@dataclass(frozen=True)
class InstanceGroup:
    role: str
    size: Size
    count: int


@dataclass(frozen=True)
class PoolShare:
    pool: str
    unit: str
    groups: list[InstanceGroup]


@dataclass(frozen=True)
class Advice:
    shares: list[PoolShare] = field(default_factory=list)
    hints: list[Suggestion] = field(default_factory=list)
    instances: int = 0
    cards: int = 0
    unit: str = ""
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
    sentence, tone = outlook(drafted, draft.user)
    return Advice(
        shares=[share_in(task, plan) for task in drafted.spec.tasks],
        hints=suggestions(plan),
        instances=len(plan.instances),
        cards=sum(each.size.accelerators for each in plan.instances),
        unit=common_unit(pool.profile for pool in plan.resolved.pools.values()),
        outlook=sentence,
        tone=tone,
    )


def suggestions(plan: Plan) -> list[Suggestion]:
    """Return the kind's suggestions. They are built around the command, so they wait until it is mended."""
    command = plan.spec.tasks[0].command
    if "\\" in command and (mended := continuations.mended(command)) != command:
        return [Suggestion(_("Your command, with its backslashes mended"), mended, is_command=True)]
    return KINDS[plan.spec.kind].suggestions(plan)


def only(names: tuple[str, ...], part: Part) -> Part:
    return {name: part[name] for name in names if name in part}


def share_in(task: Task, plan: Plan) -> PoolShare:
    pool = task.pool
    labels = {role.name: str(role.label) for role in KINDS[plan.spec.kind].roles}
    counts = Counter((each.role, each.size) for each in plan.instances_in(pool))
    groups = [InstanceGroup(labels[role], size, count) for (role, size), count in counts.items()]
    return PoolShare(" / ".join(task.pools), plan.resolved.pools[pool].profile.unit, groups)


def outlook(drafted: preflight.PreparedJob, owner: User) -> tuple[str, str]:
    """Return when the scheduler would start the job, and the colour to say it in."""
    plan = drafted.plan
    for finding in preflight.check_room(drafted):
        if finding.blocks:
            return finding.message, "danger"
    queue, now, job_id = load_queue(with_history=True), timezone.now().timestamp(), plan.resolved.job_id
    snapshot = queue.with_new(drafted, owner.pk)
    decisions = schedule(snapshot, now)
    cause = decisions.waits.get(job_id, because(Why.QUEUED))
    if cause.code is Why.PREEMPTING:
        victims = sum(each.by.job == job_id for each in decisions.preemptions)
        if victims:
            message = ngettext(
                "It would start once %(count)d other job has been preempted.",
                "It would start once %(count)d other jobs have been preempted.",
                victims,
            )
            return message % {"count": victims}, "warning"
    if not decisions.starts_now(job_id):
        estimate = forecast(snapshot, now, {job_id}, FORECAST_WORK).get(job_id)
        when = in_words(start_of(estimate), estimate.basis) if estimate else in_words(None, "")
        return _("It would wait. %(cause)s") % {"cause": f"{cause.sentence} {when}"}, "warning"
    shape = next(each.request.shape for each in decisions.starts if each.request.job == job_id)
    if any(
        pool.gang or snapshot.pools[pool.name].nodes is None
        for pool in drafted.pools
        if pool.name in shape.pools
    ):
        return _("The cluster decides when it starts."), "secondary"
    count, pools = shape.instances, ", ".join(shape.pools)
    if plan.spec.min_instances and count < len(plan.instances):
        message = _("There is room for it to start now, with %(count)d of its %(most)d instances.")
        return message % {"count": count, "most": len(plan.instances)}, "success"
    if len(shape.pools) > len(plan.spec.tasks):
        return _("There is room for it to start now, split over %(pools)s.") % {"pools": pools}, "success"
    if drafted.spec.has_choice:
        return _("There is room for it to start now, in %(pools)s.") % {"pools": pools}, "success"
    return _("There is room for it to start now."), "success"
