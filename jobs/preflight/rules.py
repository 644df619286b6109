"""What the pool and the kind allow."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from accounts.variables import size_of
from jobs.findings import Finding, error, warning
from jobs.kinds import KINDS
from jobs.plan import Plan
from jobs.render.variables import chosen, defaults
from jobs.spec import Task
from pools.snapshot import PoolSnapshot

MAX_TEXT_OF_ALL_INSTANCES = 64 * 1024**2


def check_amount_of_text(plan: Plan) -> Iterator[Finding]:
    """Every pod carries its own copy of the command and the variables."""
    total = 0
    for task in plan.spec.tasks:
        variables = size_of(defaults(plan.launch, task.pool) | chosen(plan.launch, task.pool))
        total += sum(variables + len(each.command.encode()) for each in plan.instances_in(task.pool))
    if total > MAX_TEXT_OF_ALL_INSTANCES:
        message = _(
            "Over all instances, the command and variables exceed %(limit)d MiB. Move them into a file."
        )
        yield error("env", message, limit=MAX_TEXT_OF_ALL_INSTANCES // 1024**2)


def check_tasks(plan: Plan) -> Iterator[Finding]:
    for task in plan.spec.tasks:
        pool = plan.launch.pools[task.pool]
        yield from check_local(plan, task) if pool.local else check_container(plan, task, pool)
        yield from check_cards(plan, task, pool)
        retention = plan.spec.retention
        if retention and retention.seconds > pool.max_retention_seconds:
            message = _("Pool %(pool)s keeps containers for at most %(minutes)d minutes.")
            yield warning(
                "retention.seconds", message, pool=pool.name, minutes=pool.max_retention_seconds // 60
            )
    if (plan.spec.min_available or 0) > len(plan.instances):
        yield error("min_available", _("The job has only %(count)d instances."), count=len(plan.instances))


def check_local(plan: Plan, task: Task) -> Iterator[Finding]:
    kind = KINDS[plan.spec.kind]
    if not kind.runs_locally:
        yield error(
            plan.spec.field_of(task, "pool"), _("A %(kind)s job needs a Kubernetes pool."), kind=kind.label
        )
    if task.image:
        message = _("The local pool ignores the image: the command runs on this machine.")
        yield warning(plan.spec.field_of(task, "image"), message)
    if task.run_as_user != Task.model_fields["run_as_user"].default:
        message = _("The local pool ignores the user ID: the command runs as the console's own user.")
        yield warning(plan.spec.field_of(task, "run_as_user"), message)


def check_container(plan: Plan, task: Task, pool: PoolSnapshot) -> Iterator[Finding]:
    if not task.image:
        yield error(plan.spec.field_of(task, "image"), _("This field is required."))
    if not pool.allows_root and task.run_as_user == 0:
        message = _("Pool %(pool)s does not let jobs run as root. Choose another user ID, such as 1000.")
        yield error(plan.spec.field_of(task, "run_as_user"), message, pool=pool.name)
    if not pool.allows_root and any(each.as_root for each in plan.instances_in(pool.name)):
        message = _("This kind starts daemons as root, which pool %(pool)s does not allow.")
        yield error("kind", message, pool=pool.name)


def check_cards(plan: Plan, task: Task, pool: PoolSnapshot) -> Iterator[Finding]:
    field = size_field(plan, task)
    counts = sorted({each.size.accelerators for each in plan.instances_in(pool.name)} - {0})
    if counts and not pool.local and not pool.profile.accelerator:
        yield error(field, _("Pool %(pool)s has no accelerators."), pool=pool.name)
    legal = legal_card_counts(pool, sum(1 for each in plan.instances if each.size.accelerators))
    if legal and not set(counts) <= set(legal):
        message = _("In pool %(pool)s, an instance of this job may have %(legal)s cards.")
        yield error(field, message, pool=pool.name, legal=" / ".join(map(str, legal)))
    if plan.operator == "ascendjob" and len(counts) > 1:
        yield error(field, _("In an AscendJob, all roles that have cards have the same number."))


def legal_card_counts(pool: PoolSnapshot, instances: int) -> list[int]:
    """Empty where any number will do."""
    return pool.profile.distributed_card_counts if instances > 1 else pool.profile.card_counts


def size_field(plan: Plan, task: Task, resource: str = "accelerators") -> str:
    return plan.spec.field_of(task, "flavor" if task.flavor else f"resources.{resource}")
