"""What the pool and the kind allow."""

import math
from collections.abc import Iterator

from core.languages import gettext as _
from core.variables import size_of
from jobs.planning import Finding, Plan, Task, error, warning
from jobs.planning.render.variables import configured
from pools.snapshot import PoolSnapshot

MAX_TEXT_OF_ALL_INSTANCES = 64 * 1024**2


def check_amount_of_text(plan: Plan) -> Iterator[Finding]:
    """Refuse too much text, since every pod carries its own copy of the command and the variables."""
    total = 0
    for task in plan.spec.tasks:
        variables = size_of(configured(plan.resolved, task.pool))
        total += sum(variables + len(each.command.encode()) for each in plan.instances_in(task.pool))
    if total > MAX_TEXT_OF_ALL_INSTANCES:
        message = _(
            "Over all instances, the command and variables exceed %(limit)d MiB. Move them into a file."
        )
        yield error("env", message, limit=MAX_TEXT_OF_ALL_INSTANCES // 1024**2)


def check_tasks(plan: Plan) -> Iterator[Finding]:
    for task in plan.spec.tasks:
        pool = plan.resolved.pools[task.pool]
        yield from check_cards(plan, task, pool)
        retention = plan.spec.retention
        if retention and retention.seconds > pool.max_retention_seconds:
            message = _("Pool %(pool)s keeps containers for at most %(minutes)d minutes.")
            yield warning(
                "retention.seconds", message, pool=pool.name, minutes=pool.max_retention_seconds // 60
            )
        if pool.max_run_seconds and (plan.spec.time_limit_seconds or math.inf) > pool.max_run_seconds:
            message = _("Pool %(pool)s ends every job that has run for %(seconds)s s.")
            yield warning("time_limit_seconds", message, pool=pool.name, seconds=pool.max_run_seconds)
        if plan.spec.priority and pool.gang and not pool.priority_classes:
            message = _(
                "Pool %(pool)s leaves the order of jobs to its scheduler, which will not learn of this "
                "priority: the pool's settings name no priority classes."
            )
            yield warning("priority", message, pool=pool.name)
        if plan.spec.node_test and pool.local:
            yield warning("node_test", _("This has no effect on the local pool, which has no other node."))
    yield from check_replacements(plan)
    if plan.spec.min_available not in (None, len(plan.instances)):
        yield warning("min_available", _("This has no effect: a job starts when all its instances can."))


def check_replacements(plan: Plan) -> Iterator[Finding]:
    asked, has_workers = plan.spec.replacements, any(each.replaceable for each in plan.instances)
    if asked and not has_workers:
        yield warning("replacements", _("This has no effect: the job has no worker that can be replaced."))
    elif asked != 0 and has_workers and not plan.takes_late_pods:
        message = _(
            "A lost worker fails the attempt here: with a cluster's queue or an Ascend rank table, no pod "
            "can join later. Set retries, to restart the whole job instead."
        )
        yield warning("replacements", message)


def check_cards(plan: Plan, task: Task, pool: PoolSnapshot) -> Iterator[Finding]:
    field = size_field(plan, task)
    counts = sorted({each.size.accelerators for each in plan.instances_in(pool.name)} - {0})
    legal = legal_card_counts(pool, sum(1 for each in plan.instances if each.size.accelerators))
    if legal and not set(counts) <= set(legal):
        message = _("In pool %(pool)s, an instance of this job may have %(legal)s %(unit)ss.")
        yield error(field, message, pool=pool.name, unit=pool.profile.unit, legal=" / ".join(map(str, legal)))
    if plan.operator == "ascendjob" and len(counts) > 1:
        yield error(field, _("In an AscendJob, all roles that have NPUs have the same number."))


def legal_card_counts(pool: PoolSnapshot, instances: int) -> list[int]:
    """Return how many accelerators an instance may have, or an empty list if any number will do."""
    return pool.profile.distributed_card_counts if instances > 1 else pool.profile.card_counts


def size_field(plan: Plan, task: Task, resource: str = "accelerators") -> str:
    return plan.spec.field_of(task, "flavor" if task.flavor else f"resources.{resource}")
