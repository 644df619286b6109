"""The scheduler. It is pure: it reads a snapshot and a time, and does no I/O. Times are POSIX seconds."""

from jobs.admission.scheduler.decisions import Decisions, Preemption, Reservation, Start
from jobs.admission.scheduler.forecast import Basis, Estimate, forecast
from jobs.admission.scheduler.schedule import schedule
from jobs.admission.scheduler.snapshot import (
    Admitted,
    Choice,
    Choices,
    PoolState,
    Request,
    Shape,
    Share,
    Snapshot,
    Terms,
    Turn,
)
