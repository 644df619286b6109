"""What a pass of the scheduler decides."""

from dataclasses import dataclass, field
from typing import NamedTuple

from jobs.admission.scheduler.candidates import Candidates
from jobs.admission.scheduler.snapshot import Admitted, Request, Turn
from jobs.models import Reason
from pools.capacity.packing import FreeResources


class Start(NamedTuple):
    request: Request
    candidates: dict[str, Candidates]  # By pool.
    on_nodes: FreeResources  # One way to place it.
    passed: frozenset[str] = frozenset()  # It is to give way to these waiting jobs.


class Reservation(NamedTuple):
    nodes: list[str]  # Their names.
    start_by: float  # Infinite if a job in its way has no time limit.
    turn: Turn


class Preemption(NamedTuple):
    victim: Admitted
    by: Request
    why: Reason


@dataclass
class Decisions:
    """A job is in neither `starts` nor `waits` if the pass stopped short of it. Another is then due."""

    order: list[Request] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    waits: dict[str, Reason] = field(default_factory=dict)
    reservations: dict[str, Reservation] = field(default_factory=dict)
    preemptions: list[Preemption] = field(default_factory=list)

    def starts_now(self, job: str) -> bool:
        return any(start.request.job == job for start in self.starts)
