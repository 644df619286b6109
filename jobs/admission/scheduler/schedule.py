"""Gives the waiting jobs their turns."""

from jobs.admission.scheduler.choosing import Chooser
from jobs.admission.scheduler.decisions import Decisions
from jobs.admission.scheduler.order import fair_order
from jobs.admission.scheduler.quotas import Standing
from jobs.admission.scheduler.snapshot import Snapshot
from jobs.admission.scheduler.turns import Pass


def schedule(snapshot: Snapshot, now: float) -> Decisions:
    """Give every waiting job its turn. Jobs that would borrow come last, so they get only what is idle."""
    this, borrowers = Pass(snapshot, now), []
    chooser = Chooser(this)
    for request in fair_order(snapshot):
        if request.choices:
            if not chooser.take_turn(request, borrowing=False):
                borrowers.append(request)
        elif (standing := this.capacity.quotas.standing(request)) is Standing.BORROWING:
            borrowers.append(request)
        else:
            this.take_turn(request, standing)
    for request in borrowers:
        if request.choices:
            chooser.take_turn(request, borrowing=True)
        else:
            this.take_turn(request, Standing.BORROWING)
    return this.decisions
