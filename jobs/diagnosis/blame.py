"""Which instance failed first, and why."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from jobs.diagnosis.causes import BY_CODE, BY_REASON, Cause, sentence_of
from jobs.diagnosis.evidence import SHOWN_LINES, Evidence, find_evidence, without_launcher_report
from jobs.diagnosis.tails import read_tails
from jobs.logs.store import Line, Log, Source, attempt_dir
from jobs.states import InstanceState

if TYPE_CHECKING:
    from jobs.models import Attempt, Instance

SECOND = 10**9
NEVER = 2**63
# An error that an instance outlived by longer than this was not the end of it.
FAILED_WITHIN = 300 * SECOND
STOPPED_WITHIN = 30 * SECOND


class FollowOn(NamedTuple):
    """Instances that failed in the same way, after the first."""

    ranks: list[int]
    example: str


@dataclass(frozen=True)
class Diagnosis:
    instance: "Instance | None"  # None where the job as a whole failed, as at its time limit.
    cause: str
    sentence: str
    advice: str
    infrastructure: bool
    detail: str = ""
    lines: list[Line] = field(default_factory=list)
    key_line: int | None = None  # The number of the line that shows the cause.
    follow_ons: list[FollowOn] = field(default_factory=list)


class _Suspect(NamedTuple):
    instance: "Instance"
    tail: list[Line]
    evidence: Evidence | None

    @property
    def failed(self) -> bool:
        return self.instance.state == InstanceState.FAILED

    @property
    def echoes(self) -> bool:
        return bool(self.evidence and self.evidence.is_echo)

    @property
    def complaint(self) -> str:
        return self.evidence.detail if self.evidence else self.instance.reason

    @property
    def order(self) -> tuple[int, int]:
        # Kubernetes rounds the time of an exit down to the second.
        time = self.evidence.line.time if self.evidence else _nanoseconds(self.instance.finished_at) + SECOND
        return time, self.instance.rank


def diagnose(attempt: "Attempt", instances: "list[Instance] | None" = None) -> Diagnosis:
    """For a failed attempt. Give its instances where they are newer than the database's."""
    instances = list(attempt.instances.all()) if instances is None else instances
    tails = read_tails(Log(attempt_dir(attempt.job_id, attempt.number)), {each.rank for each in instances})
    suspects = [_examine(each, tails[each.rank], attempt) for each in instances]
    culprit, cause = _blame(attempt, suspects)
    follow_ons = _follow_ons([each for each in suspects if each is not culprit])
    advice = str(cause.advice)
    if culprit is None:
        return Diagnosis(
            None, cause.code, attempt.reason, advice, cause.infrastructure, follow_ons=follow_ons
        )

    instance, evidence = culprit.instance, culprit.evidence
    if not (evidence and evidence.cause is cause):
        evidence = None
    detail = evidence.detail if evidence else ""
    reason = instance.reason if culprit.failed else attempt.reason
    fetch_failed = cause.code == "code_fetch"
    printed = [line for line in culprit.tail if fetch_failed or line.source != Source.FETCH]
    return Diagnosis(
        instance,
        cause.code,
        sentence_of(cause.code, instance.rank, detail) or reason,
        advice,
        cause.infrastructure,
        detail,
        evidence.shown if evidence else without_launcher_report(printed)[-SHOWN_LINES:],
        evidence.line.number if evidence else None,
        follow_ons,
    )


def _nanoseconds(moment: datetime | None) -> int:
    return int(moment.timestamp() * SECOND) if moment else NEVER


def _examine(instance: "Instance", tail: list[Line], attempt: "Attempt") -> _Suspect:
    """Stopped instances count too: the guilty one is often still tearing down when its peers fail."""
    if instance.state == InstanceState.SUCCEEDED:
        return _Suspect(instance, tail, None)
    failed = instance.state == InstanceState.FAILED
    printed = [line for line in tail if line.source == Source.PROGRAM]
    # After that, a stopped instance only reacts to its signal, or to the loss of its peers.
    own = printed if failed else [line for line in printed if line.time <= _nanoseconds(attempt.halted_at)]
    since = own[-1].time - (FAILED_WITHIN if failed else STOPPED_WITHIN) if own else 0
    evidence = find_evidence([line for line in own if line.time >= since])
    if not failed and evidence and not (evidence.is_echo or evidence.is_fatal):
        evidence = None
    if not evidence and (late := find_evidence(printed[len(own) :])) and late.is_echo:
        evidence = late
    return _Suspect(instance, tail, evidence)


def _blame(attempt: "Attempt", suspects: list[_Suspect]) -> tuple[_Suspect | None, Cause]:
    # What the cluster saw comes before what any log says.
    seen = [each for each in suspects if each.failed and each.instance.reason_code in BY_REASON]
    if seen:
        first = min(seen, key=lambda each: (_nanoseconds(each.instance.finished_at), each.instance.rank))
        return first, BY_REASON[first.instance.reason_code]
    if attempt.reason_code in BY_REASON:
        named = attempt.reason_args.get("instance"), attempt.reason_args.get("rank")
        found = (
            each for each in suspects if named[0] == each.instance.name or named[1] == each.instance.rank
        )
        return next(found, None), BY_REASON[attempt.reason_code]

    echoing = [each for each in suspects if each.echoes]
    others = [each for each in suspects if not each.echoes]
    if guilty := [each for each in others if each.failed or each.evidence]:
        first = min(guilty, key=lambda each: each.order)
        return first, first.evidence.cause if first.evidence else BY_CODE["unknown"]
    if not echoing:
        return None, BY_CODE["unknown"]

    first = min(echoing, key=lambda each: each.order)
    succeeded = [each for each in others if each.instance.state == InstanceState.SUCCEEDED]
    if succeeded:
        return min(succeeded, key=lambda each: each.order), BY_CODE["left_early"]
    assert first.evidence
    timed_out = [each for each in echoing if each.order[0] <= _nanoseconds(attempt.halted_at)]
    if len(others) == 1 and len(timed_out) > 1 and first.evidence.cause.code == "communication":
        return others[0], BY_CODE["unresponsive"]
    return first, first.evidence.cause


def _follow_ons(suspects: list[_Suspect]) -> list[FollowOn]:
    groups: dict[str, list[_Suspect]] = defaultdict(list)
    for each in suspects:
        if each.evidence:
            kind = each.evidence.cause.code
            groups[each.evidence.detail.partition(":")[0] if kind == "exception" else kind].append(each)
        elif each.failed:
            groups[f"{each.instance.reason_code} {each.instance.exit_code}"].append(each)
    largest_first = sorted(groups.values(), key=len, reverse=True)
    return [FollowOn([each.instance.rank for each in group], group[0].complaint) for group in largest_first]
