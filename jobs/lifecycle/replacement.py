"""Puts a new pod in the place of a lost one, while the rest of the attempt runs on.

The lost pod's log is stored, the pod is deleted, and then its rank gets a new name, which is created.
"""

from functools import partial

from jobs.lifecycle.actions import Action, Verb
from jobs.lifecycle.decide import KILL_MARGIN_SECONDS, Observation
from jobs.lifecycle.nodes.faults import record_fault
from jobs.lifecycle.teardown import LOG_WAIT_SECONDS, has_readable_log
from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.models import Category, Instance, NodeFault, Phase, Why, because
from jobs.models.work_queue import enqueue
from jobs.planning import make_plan

KEPT_FIELDS = ("id", "attempt_id", "pool", "role", "rank")


def actions_for_replacements(observed: Observation) -> list[Action]:
    actions = []
    for pool in observed.reachable:
        if deletable(observed, pool):
            actions.append(Action(Verb.DELETE_LOST, pool))
        if any(not each.uid and each.pool == pool for each in observed.awaited_replacements):
            actions.append(Action(Verb.CREATE_REPLACEMENTS, pool))
    return actions


def deletable(observed: Observation, pool: str) -> dict[str, bool]:
    """Return the lost pods that can go now, each with whether its node has had its time to confirm that."""
    clock, grace = observed.clock, observed.plan.spec.stop_grace_seconds + KILL_MARGIN_SECONDS
    return {
        each.name: clock.passed(each.finished_at, grace)
        for each in observed.to_replace
        if each.name in observed.pools[pool].instances
        and (
            each.logs_drained
            or not has_readable_log(each)
            or clock.passed(each.finished_at, LOG_WAIT_SECONDS)
        )
    }


def name_replacements(observed: Observation, work: UnitOfWork) -> None:
    """Give the ranks whose lost pods are gone to new ones. The observation's plan is then out of date."""
    attempt, resolved = observed.attempt, observed.plan.resolved
    for lost in observed.to_replace if attempt.phase == Phase.RUNNING else ():
        is_gone = lost.pool in observed.pools and lost.name not in observed.pools[lost.pool].instances
        if not (is_gone and lost.logs_drained):
            continue
        times = [*resolved.replaced.get(lost.rank, []), observed.clock.now]
        resolved = resolved.model_copy(update={"replaced": resolved.replaced | {lost.rank: times}})
        attempt.resolved = resolved.model_dump(mode="json")
        plan = make_plan(resolved)
        name = plan.instances[lost.rank].name
        counts = {"number": resolved.replacements_made, "limit": plan.replacement_limit}
        work.note(because(Why.REPLACED, lost.why, instance=name, **counts))
        if lost.why.category is Category.NODE and lost.node:
            source = NodeFault.Source.CLUSTER
            work.also(partial(record_fault, lost.pool, lost.node, source, lost.why, attempt.job))
        _begin_again(lost, name)
        work.also(partial(enqueue, attempt.job_id))


def _begin_again(instance: Instance, name: str) -> None:
    new = Instance(name=name)
    for field in Instance._meta.concrete_fields:
        if field.attname not in KEPT_FIELDS:
            setattr(instance, field.attname, getattr(new, field.attname))
