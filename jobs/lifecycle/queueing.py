"""An attempt's time in the queue: from its creation until admission has given it a place."""

from datetime import datetime

from jobs.kinds import make_plan
from jobs.lifecycle.agenda import kick_admitter
from jobs.lifecycle.decide import Clock
from jobs.lifecycle.ledger import Ledger
from jobs.models import Attempt, Instance, Job
from jobs.plan import Launch, Placement
from jobs.reasons import because
from jobs.states import State
from pools.models import Allocation
from pools.signals import hint_pools


def wait_for_admission(job: Job, attempt: Attempt, clock: Clock, ledger: Ledger) -> None:
    held = Allocation.objects.filter(job_id=job.pk, attempt=attempt.number, released_at=None)
    if job.stop_requested_at:
        _cancel(job, attempt, clock.now)
        ledger.also(lambda: held.update(released_at=clock.now))
        ledger.also(kick_admitter)
    elif placements := dict(held.values_list("pool__name", "placement")):
        _admit(job, attempt, placements, clock.now, ledger)
    elif clock.passed(job.not_before, 0):
        kick_admitter()
    ledger.save()


def _cancel(job: Job, attempt: Attempt, now: datetime) -> None:
    job.state = attempt.state = State.STOPPED
    job.why = attempt.why = because("stopped")
    job.finished_at = attempt.finished_at = attempt.concluded_at = attempt.released_at = now
    job.waiting = {}


def _admit(job: Job, attempt: Attempt, placements: dict[str, dict], now: datetime, ledger: Ledger) -> None:
    launch = Launch.model_validate(attempt.launch)
    launch.placements = {pool: Placement.model_validate(given) for pool, given in placements.items()}
    instances = [
        Instance(attempt=attempt, pool=each.pool, name=each.name, role=each.role, rank=each.rank)
        for each in make_plan(launch).instances
    ]
    attempt.launch, attempt.admitted_at = launch.model_dump(mode="json"), now
    job.state = attempt.state = State.STARTING
    job.why = attempt.why = because("admitted")
    job.waiting = {}
    ledger.also(lambda: Instance.objects.bulk_create(instances))
    ledger.also(lambda: hint_pools(job.pools.all()))
