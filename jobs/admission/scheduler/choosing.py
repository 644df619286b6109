"""The turn of a job with a choice of pools. It has one form, a request, for each choice."""

import math
from collections.abc import Hashable, Sequence

from jobs.admission.scheduler.decisions import Start
from jobs.admission.scheduler.snapshot import Request, Turn
from jobs.admission.scheduler.splitting import split
from jobs.admission.scheduler.turns import MOST_STARTS, Pass
from jobs.models import Reason, Why, because

Lateness = tuple[float, float]  # By when it is sure to start, and how many jobs must end for that.
NEVER: Lateness = math.inf, math.inf


class Chooser:
    def __init__(self, this: Pass) -> None:
        self.this, self.capacity, self.decisions = this, this.capacity, this.decisions
        self.standing = this.capacity.quotas.standing
        self._lateness: dict[Hashable, Lateness] = {}

    def take_turn(self, request: Request, borrowing: bool) -> bool:
        """Give the job its turn. Returns False if it is to have another, with the borrowers."""
        assert request.choices
        decisions, job, choices = self.decisions, request.job, request.choices.listed
        if request.terms.preemptible and not borrowing:
            choices = [each for each in choices if not self.capacity.quotas.borrows(request.taking(each))]
        if not choices:
            return False
        is_last, has_waited = len(choices) == len(request.choices.listed), job in decisions.waits
        if not has_waited:
            decisions.order.append(request)
        if (started := len(decisions.starts)) == MOST_STARTS:
            return True

        def choose() -> Reason | None:
            return self._choose([request.taking(each) for each in choices], is_last, has_waited)

        like = request.choices, request.workspace, request.owner, request.priority, len(choices), has_waited
        cause = self.this.answer(request, like, choose)
        if len(decisions.starts) > started:
            decisions.waits.pop(job, None)
            decisions.reservations.pop(job, None)
        elif cause:
            decisions.waits.setdefault(job, cause)
        return is_last or cause is None or cause.code is Why.PREEMPTING

    def _choose(self, forms: Sequence[Request], may_split: bool, has_waited: bool) -> Reason | None:
        """Start the job in one of its forms, or else have it preempt or wait in one."""
        this = self.this
        usable = [each for each in forms if not self.capacity.obstacle(each)]
        settled = [each for each in usable if this.placing_in.isdisjoint(each.shape.pools)]
        if len(settled) < len(usable):  # By the next pass, one of the others may have room for all of it.
            found = self._where_to_start(list(filter(self.capacity.sees_room, settled)), may_split=False)
            return this.start_or_wait(found, self.standing(found)) if found else None
        if found := self._where_to_start(usable, may_split):
            return this.start_or_wait(found, self.standing(found))
        if has_waited:  # It has reserved within its quota, and one reservation is enough.
            return self.decisions.waits[forms[0].job]
        soonest = self._where_to_wait(usable)
        for each in soonest:
            if not this.namespaces.obstacle(each) and this.preempt(each, self.standing(each)):
                return because(Why.PREEMPTING)
        form = (soonest or usable or forms)[0]
        return this.start_or_wait(form, self.standing(form))

    def _where_to_start(self, forms: Sequence[Request], may_split: bool) -> Request | None:
        """Return the first form that has room, or else a split.

        A pool whose room is unknown comes last: it would take the job at once, and might keep it waiting.
        """
        seen = list(filter(self.capacity.sees_room, forms))
        return (
            next(filter(self._has_room, seen), None)
            or (split(seen, self._has_room) if may_split else None)
            or next((each for each in forms if each not in seen and self._has_room(each)), None)
        )

    def _where_to_wait(self, forms: Sequence[Request]) -> list[Request]:
        """Return the forms that the end of other jobs can help, the soonest first."""
        free = [each for each in forms if not each.held_back]
        if possible := list(filter(self.capacity.fits_alone, free)):
            return sorted(possible, key=self._lateness_of)
        found = split(list(filter(self.capacity.sees_room, free)), self.capacity.fits_alone)
        return [found] if found else []

    def _has_room(self, form: Request) -> bool:
        is_held = form.held_back or self.this.namespaces.obstacle(form)
        return not is_held and isinstance(self.this.find_room_in_turn(form), Start)

    def _lateness_of(self, form: Request) -> Lateness:
        key = form.shape, form.workspace, form.owner, form.priority, form.terms
        if key not in self._lateness or form.turn is not Turn.USUAL:
            standing = self.standing(form)
            ways = (self.this.earliest(form, standing, parts) for parts in self.capacity.ways_to_fit(form))
            times = ((max(ends, default=self.this.now), len(ends)) for found, ends in ways if found)
            self._lateness[key] = min(times, default=NEVER)
        return self._lateness[key]
