"""What a driver observed in its pool, and how that changes each instance's row."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from signal import SIGINT, SIGKILL, SIGTERM, Signals

from core.languages import gettext
from jobs.models import Attempt, Instance, InstanceState, Reason, Step, Why, because
from jobs.runtime import BY_SIGNAL

HALTED_CODES = {BY_SIGNAL + number for number in (SIGINT, SIGKILL, SIGTERM)}
# Trouble that an admin may still mend, or that passes by itself.
TROUBLES = {Why.IMAGE_PULL, Why.PULLING_AGAIN, Why.CONTAINER_CONFIG}


@dataclass(frozen=True)
class InstanceStatus:
    uid: str
    state: InstanceState = InstanceState.PENDING
    why: Reason = field(default_factory=Reason)
    alive: bool = False
    may_run: bool = False  # Its node has not reported its end.
    unsure: bool = False  # No event will tell more, so look again soon.
    node: str = ""
    address: str = ""
    node_address: str = ""
    devices: str = ""  # As the device plugin lists them.
    image_digest: str = ""
    commit: str = ""
    found_event_files: bool = False
    exit_code: int | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def may_have_started(self) -> bool:
        """Whether its node is starting it. A node reports a start a second or more after the fact."""
        return self.may_run and self.why.code in (Why.PREPARING, Why.FETCHING, Why.INITIALIZING)


@dataclass(frozen=True)
class PoolStatus:
    instances: dict[str, InstanceStatus] = field(default_factory=dict)  # By instance name.
    missing: Why = Why.DELETED  # The reason's code for a known instance that is not here.
    queued: bool = False  # The cluster's own queue has not let this part in yet.
    note: str = ""  # What that queue, or the operator, says.
    incomplete: bool = False  # Not all could be created yet, so that is to be tried again.
    refusal: Reason | None = None
    quota_full: Reason | None = None  # A refusal that passes with time.
    warning: Reason | None = None  # For the timeline.
    abandoned: bool = False  # The operator's resource is not there, so no pod will come.

    def masked(self, mask: Callable[[str], str]) -> "PoolStatus":
        """Return it with `mask` applied to the pool's own words, which may quote a variable or a log."""

        def hide(why: Reason) -> Reason:
            message = why.args.get("message")
            return replace(why, args=why.args | {"message": mask(message)}) if message else why

        return replace(
            self,
            instances={name: replace(seen, why=hide(seen.why)) for name, seen in self.instances.items()},
            note=self.note and mask(self.note),
            refusal=self.refusal and hide(self.refusal),
        )


def fetch_failure(result: str) -> str:
    """Return the sentence that the fetcher reports by its message and values, if it does."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        report = json.loads(result)
        if not re.search(r"%(?!\(\w+\)s)", report["message"]):  # A format can ask for a text of any length.
            return gettext(report["message"]) % report["values"]
    return ""


def exit_reason(name: str, code: int) -> Reason:
    if code == 0:
        return Reason()
    if code - BY_SIGNAL in list(Signals):
        return because(Why.SIGNAL, instance=name, code=code, signal=Signals(code - BY_SIGNAL).name)
    return because(Why.EXIT, instance=name, code=code)


def with_exit_code(seen: InstanceStatus, name: str, code: int) -> InstanceStatus:
    state = InstanceState.FAILED if code else InstanceState.SUCCEEDED
    return replace(seen, state=state, exit_code=code, why=exit_reason(name, code))


def update_instance(instance: Instance, status: PoolStatus, attempt: Attempt, now: datetime) -> None:
    """Bring an instance up to date, without saving it. Its first result is final."""
    seen = status.instances.get(instance.name)
    if seen is None or (instance.uid and seen.uid != instance.uid):
        abandoned = status.abandoned and attempt.step_at(instance.pool, Step.CREATED)
        if not (instance.uid or abandoned or attempt.halted_at):
            return
        why = because(status.missing, instance=instance.name)
        seen = InstanceStatus(instance.uid, InstanceState.FAILED, why)

    instance.uid, instance.alive = seen.uid, seen.alive
    for name in ("node", "address", "image_digest", "started_at"):
        setattr(instance, name, getattr(instance, name) or getattr(seen, name))
    # A node makes up an exit code for a container that was stopped before it began.
    is_made_up = attempt.halted_at and not instance.started_at and seen.why.code is Why.PROCESS_LOST
    if instance.exit_code is None and not is_made_up:
        instance.exit_code = seen.exit_code
    if instance.ended:
        return

    instance.state, instance.why = seen.state, seen.why
    instance.troubled_since = (instance.troubled_since or now) if seen.why.code in TROUBLES else None
    if attempt.halted_at and seen.state != InstanceState.RUNNING and not _ended_by_itself(seen, attempt):
        instance.state, instance.why = InstanceState.STOPPED, because(Why.ENDED_WITH_JOB)
    if instance.ended:
        instance.finished_at = seen.finished_at or now


def _ended_by_itself(seen: InstanceStatus, attempt: Attempt) -> bool:
    # Nodes report at their own pace, so the rank that failed first may be heard of after the stop.
    return bool(
        attempt.halted_at
        and seen.finished_at
        and seen.finished_at <= attempt.halted_at
        and seen.state == attempt.state
        and (seen.exit_code not in HALTED_CODES or seen.why.code in (Why.OOM, Why.OOM_UNLIMITED))
    )
