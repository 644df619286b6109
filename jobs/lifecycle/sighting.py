"""What a driver saw in its pool, and how that changes what is known of each instance."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from signal import SIGINT, SIGKILL, SIGTERM, Signals

from jobs.models import Attempt, Instance
from jobs.reasons import Reason, because
from jobs.states import InstanceState, Step

BY_SIGNAL = 128  # A shell reports death by signal N as this plus N.
HALTED_CODES = {BY_SIGNAL + number for number in (SIGINT, SIGKILL, SIGTERM)}
# Trouble that an admin may still mend, or that passes by itself.
TROUBLES = {"image_pull", "container_config"}


@dataclass(frozen=True)
class Sighting:
    uid: str
    state: InstanceState = InstanceState.PENDING
    why: Reason = field(default_factory=Reason)
    alive: bool = False
    unsure: bool = False  # No event will tell more, so look again soon.
    node: str = ""
    address: str = ""
    image_digest: str = ""
    commit: str = ""
    exit_code: int | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None


@dataclass(frozen=True)
class PoolView:
    sightings: dict[str, Sighting] = field(default_factory=dict)  # By instance name.
    missing: str = "deleted"  # The reason's code for a known instance that is not here.
    queued: bool = False  # The cluster's own queue has not let this part in yet.
    note: str = ""  # What that queue, or the operator, says.
    refusal: Reason | None = None
    abandoned: bool = False  # The operator's resource is not there, so no pod will come.


def exit_reason(name: str, code: int) -> Reason:
    if code == 0:
        return Reason()
    if code - BY_SIGNAL in list(Signals):
        return because("signal", instance=name, code=code, signal=Signals(code - BY_SIGNAL).name)
    return because("exit", instance=name, code=code)


def with_exit_code(seen: Sighting, name: str, code: int) -> Sighting:
    state = InstanceState.FAILED if code else InstanceState.SUCCEEDED
    return replace(seen, state=state, exit_code=code, why=exit_reason(name, code))


def absorb(instance: Instance, view: PoolView, attempt: Attempt, now: datetime) -> None:
    """Bring an instance up to date, without saving it. Its first result is final."""
    seen = view.sightings.get(instance.name)
    if seen is None or (instance.uid and seen.uid != instance.uid):
        abandoned = view.abandoned and attempt.step_at(instance.pool, Step.CREATED)
        if not (instance.uid or abandoned or attempt.halted_at):
            return
        why = because(view.missing, instance=instance.name)
        seen = Sighting(instance.uid, InstanceState.FAILED, why)

    instance.uid, instance.alive = seen.uid, seen.alive
    for name in ("node", "address", "image_digest", "started_at"):
        setattr(instance, name, getattr(instance, name) or getattr(seen, name))
    if instance.exit_code is None:
        instance.exit_code = seen.exit_code
    if instance.ended:
        return

    instance.state, instance.why = seen.state, seen.why
    instance.troubled_since = (instance.troubled_since or now) if seen.why.code in TROUBLES else None
    if attempt.halted_at and seen.state != InstanceState.RUNNING and not _ended_by_itself(seen, attempt):
        instance.state, instance.why = InstanceState.STOPPED, because("halted")
    if instance.ended:
        instance.finished_at = seen.finished_at or now


def _ended_by_itself(seen: Sighting, attempt: Attempt) -> bool:
    """Nodes report at their own pace, so the rank that failed first may be heard of after the halt."""
    return bool(
        attempt.halted_at
        and seen.finished_at
        and seen.finished_at <= attempt.halted_at
        and seen.state == attempt.state
        and (seen.exit_code not in HALTED_CODES or seen.why.code.startswith("oom"))
    )
