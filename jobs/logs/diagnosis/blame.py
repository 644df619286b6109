"""Which instance failed first and of its own accord, and why."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from jobs.logs.diagnosis.causes import BY_CODE, BY_REASON, Cause
from jobs.logs.diagnosis.evidence import PROMPTLY, find_evidence, find_secondary_error, last_lines_of
from jobs.logs.diagnosis.explanation import Evidence
from jobs.logs.diagnosis.printed import SECOND
from jobs.logs.store import Line, Log, Selection, Source, attempt_dir
from jobs.models import Attempt, Instance, InstanceState, Phase, Why, because
from jobs.planning import KINDS
from jobs.planning.kinds import Kind
from pools.profiles.schema import ProfileSettings

NEVER = 2**63
STOPPED_CODES = (None, 0, 130, 143)
# Eight processes' tracebacks and their launcher's report take about a thousand lines.
MOST_LINES, FEWEST_LINES, LINES_IN_ALL = 1500, 250, 100_000
_PRINTED = frozenset({Source.PROGRAM, Source.TRAINSHED, Source.FETCH})


class SecondaryError(NamedTuple):
    """Instances that failed in the same way, after the first."""

    ranks: list[int]
    example: str


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    sentence: str
    advice: str
    # None where the job as a whole failed, or where mpirun or srun does not say on which host a process ran.
    instance: Instance | None = None
    detail: str = ""
    process: int | None = None
    unit: str = "accelerator"
    lines: list[Line] = field(default_factory=list)
    key_line: int | None = None  # The number of the line that shows the cause.
    secondary_errors: list[SecondaryError] = field(default_factory=list)
    timed_out: bool = False  # Some process has waited for another in vain.


class _Suspect(NamedTuple):
    instance: Instance
    tail: list[Line]
    evidence: Evidence | None = None

    @property
    def failed(self) -> bool:
        return self.instance.state == InstanceState.FAILED

    @property
    def secondary(self) -> bool:
        return bool(self.evidence and self.evidence.cause.secondary)

    @property
    def ended_at(self) -> int:
        """The latest that it can have ended: Kubernetes rounds an exit's time down to the second."""
        return _nanoseconds(self.instance.finished_at) + SECOND

    @property
    def order(self) -> tuple[int, int]:
        return self.evidence.time if self.evidence else self.ended_at, self.instance.rank


def diagnose(attempt: Attempt, instances: list[Instance] | None = None) -> Diagnosis:
    """Explain a failed attempt. Give its instances where they are newer than the database's."""
    instances = list(attempt.instances.all()) if instances is None else instances
    kind = KINDS[attempt.job.kind]
    tails = read_tails(Log(attempt_dir(attempt.job_id, attempt.number)), {each.rank for each in instances})
    suspects = [_examine(each, tails[each.rank], attempt) for each in instances]
    culprit, cause = _seen_by_cluster(attempt, suspects) or _blame(attempt, suspects, kind)
    if (
        culprit
        and culprit.evidence
        and cause.code == Why.RAY_PROCESS_LOST
        and _just_replaced(attempt, culprit)
    ):
        cause = BY_CODE[Why.RAY_NODE_LOST]  # Ray finds that out only later.
        culprit = culprit._replace(evidence=replace(culprit.evidence, cause=cause))
    secondary_errors = _secondary_errors(
        [each for each in suspects if not culprit or each.instance is not culprit.instance]
    )
    found = Diagnosis(cause, attempt.reason, _advice(cause, attempt), secondary_errors=secondary_errors)
    found = replace(found, timed_out=any(each.evidence and each.evidence.timed_out for each in suspects))
    if culprit is None:
        return found

    evidence = culprit.evidence if culprit.evidence and culprit.evidence.cause is cause else None
    instance: Instance | None = culprit.instance
    if kind.relays_output and evidence and len(instances) > 1:
        instance = next((each for each in instances if each.name == evidence.host), None)
    if evidence and evidence.line:
        found = replace(found, lines=list(evidence.shown), key_line=evidence.line.number)
    else:
        fetch_failed = cause.code == "code_fetch"
        printed = [line for line in culprit.tail if fetch_failed or line.source != Source.FETCH]
        found = replace(found, lines=last_lines_of(_before_stop(printed, culprit.instance, attempt)))
    detail, process = (evidence.detail, evidence.process) if evidence else ("", None)
    reason = culprit.instance.reason if culprit.failed else attempt.reason
    if cause.code == "unknown":
        reason = _("%(reason)s The cause is not known.") % {"reason": reason}
    rank = instance.rank if instance else None
    pool = attempt.resolved.get("pools", {}).get(culprit.instance.pool, {})
    unit = ProfileSettings.model_validate(pool.get("profile", {})).unit
    sentence = because(cause.why, rank=rank, process=process, detail=detail, unit=unit).sentence or reason
    return replace(found, instance=instance, sentence=sentence, detail=detail, process=process, unit=unit)


def _just_replaced(attempt: Attempt, culprit: _Suspect) -> bool:
    """Return whether a worker was replaced at about the time of the culprit's error."""
    times = (at for each in attempt.resolved.get("replaced", {}).values() for at in each)
    return any(abs(_nanoseconds(datetime.fromisoformat(at)) - culprit.order[0]) < 60 * SECOND for at in times)


def _nanoseconds(moment: datetime | None) -> int:
    return int(moment.timestamp() * SECOND) if moment else NEVER


def _before_stop(lines: list[Line], instance: Instance, attempt: Attempt) -> list[Line]:
    """Return the lines from before the instance was stopped. After that, it only reacts to its signal."""
    if instance.state == InstanceState.FAILED:
        return lines
    return [line for line in lines if line.time <= _nanoseconds(attempt.halted_at)]


def _examine(instance: Instance, tail: list[Line], attempt: Attempt) -> _Suspect:
    printed = [line for line in tail if line.source == Source.PROGRAM]
    ended_at, halted_at = _nanoseconds(instance.finished_at), _nanoseconds(attempt.halted_at)
    if instance.state == InstanceState.SUCCEEDED:
        return _Suspect(instance, tail)
    if instance.state == InstanceState.FAILED:
        if attempt.entered(Phase.RETAINED) and printed:  # Then the end is only known to within some seconds.
            ended_at = max(ended_at - 5 * SECOND, printed[-1].time)
        return _Suspect(instance, tail, find_evidence(printed, instance.exit_code or 1, ended_at))
    # The one that failed first is often still on its way out when its peers' exits have it stopped.
    ended_itself = instance.exit_code not in STOPPED_CODES and ended_at <= halted_at
    code = instance.exit_code if ended_itself else None
    own = _before_stop(printed, instance, attempt)
    evidence = find_evidence(own, code, own[-1].time if own and not ended_itself else ended_at)
    if not (evidence and evidence.certain):
        evidence = find_secondary_error(printed) or evidence
    return _Suspect(instance, tail, evidence)


def _seen_by_cluster(attempt: Attempt, suspects: list[_Suspect]) -> tuple[_Suspect | None, Cause] | None:
    seen = [each for each in suspects if each.failed and each.instance.why.code in BY_REASON]
    if seen:
        first = min(seen, key=lambda each: (each.ended_at, each.instance.rank))
        return first, BY_REASON[first.instance.why.code]
    if attempt.why.code in BY_REASON:
        named = (each for each in suspects if each.instance.name == attempt.reason_args.get("instance"))
        return next(named, None), BY_REASON[attempt.why.code]
    return None


def _blame(attempt: Attempt, suspects: list[_Suspect], kind: Kind) -> tuple[_Suspect | None, Cause]:
    stopped = [each for each in suspects if each.evidence and not (each.failed or each.secondary)]
    dying = [each for each in stopped if each.evidence and each.evidence.certain]
    if guilty := [each for each in suspects if each.failed and not each.secondary] + dying:
        return _with_cause(_first(guilty))
    complaining = [each for each in suspects if each.secondary]
    if not complaining:
        return None, BY_CODE["unknown"]

    halted_at = _nanoseconds(attempt.halted_at)
    early = [each for each in complaining if each.failed or each.order[0] <= halted_at]
    timed_out = any(each.evidence and each.evidence.timed_out for each in early)
    # A closed connection shows that a process has gone. A timeout shows rather that it has not.
    first = _first(complaining)
    just_before = [each for each in stopped if first.order[0] - each.order[0] < PROMPTLY and not timed_out]
    if gone := just_before or [each for each in stopped if each.evidence and each.evidence.cause.sticky]:
        return _with_cause(_first(gone))
    serving = {role.name for role in kind.roles if role.auxiliary}
    peers = [each for each in suspects if not (each.secondary or each.instance.role in serving)]
    if not kind.relays_output:
        done = [each for each in peers if each.instance.state == InstanceState.SUCCEEDED]
        if left := [each for each in done if each.ended_at <= first.order[0] + 5 * SECOND]:
            return _first(left), BY_CODE["left_early"]
    if faults := [each for each in complaining if each.evidence and each.evidence.cause.infrastructure]:
        return _with_cause(_first(faults))
    if timed_out and (absent := _absent(attempt, suspects, peers, first.order[0])):
        return absent, BY_CODE["unresponsive"]
    if timed_out and len(peers) == 1 and not kind.relays_output:
        return peers[0], BY_CODE["unresponsive"]
    return _with_cause(first)


def _absent(
    attempt: Attempt, suspects: list[_Suspect], peers: list[_Suspect], timed_out_at: int
) -> _Suspect | None:
    """Return the one instance that stacks showed outside any collective. Its evidence says where."""
    quiet, failure = (
        attempt.absent.get(occasion, {"at": 0, "ranks": {}}) for occasion in ("quiet", "failure")
    )
    since, until = quiet["at"] * SECOND, timed_out_at - 10 * SECOND
    went_on = any(since < line.time < until for each in suspects for line in each.tail)
    # After a timeout, those that complain have left the collective too.
    for candidates, places in (([] if went_on else suspects, quiet["ranks"]), (peers, failure["ranks"])):
        found = [each for each in candidates if str(each.instance.rank) in places]
        if len(found) == 1:
            where = places[str(found[0].instance.rank)]
            host = found[0].instance.name
            return found[0]._replace(
                evidence=Evidence(BY_CODE["unresponsive"], timed_out_at, where, host=host)
            )
    return None


def _first(suspects: list[_Suspect]) -> _Suspect:
    return min(suspects, key=lambda each: each.order)


def _with_cause(suspect: _Suspect) -> tuple[_Suspect, Cause]:
    return suspect, suspect.evidence.cause if suspect.evidence else BY_CODE["unknown"]


def _advice(cause: Cause, attempt: Attempt) -> str:
    if cause.code in ("exception", "unknown") and not attempt.job.spec.get("retention"):
        hint = _("%(advice)s To look around in the container next time, turn on retention.")
        return hint % {"advice": cause.advice}
    return str(cause.advice)


def _secondary_errors(suspects: list[_Suspect]) -> list[SecondaryError]:
    groups: dict[str, SecondaryError] = {}
    for each in suspects:
        if each.evidence and (each.failed or each.secondary or each.evidence.certain):
            code, example = each.evidence.cause.code, each.evidence.detail
            group = example.partition(":")[0] if code == "exception" else code
        elif each.failed:
            group, example = f"{each.instance.reason_code} {each.instance.exit_code}", each.instance.reason
        else:
            continue
        groups.setdefault(group, SecondaryError([], example)).ranks.append(each.instance.rank)
    return sorted(groups.values(), key=lambda group: len(group.ranks), reverse=True)


def read_tails(log: Log, ranks: set[int]) -> dict[int, list[Line]]:
    """Return each rank's last lines. Read backwards once, each segment only for ranks that lack lines."""
    tails: dict[int, list[Line]] = defaultdict(list)
    wanted, length = set(ranks), max(FEWEST_LINES, min(MOST_LINES, LINES_IN_ALL // max(len(ranks), 1)))
    for segment, begin, end in log.segments(backwards=True):
        runs = segment.runs(Selection(frozenset(wanted)), begin, end)
        for start, stop in reversed(runs):
            for chunk_stop in range(stop, start, -FEWEST_LINES):
                chunk_start = max(chunk_stop - FEWEST_LINES, start)
                if wanted.isdisjoint(map(ord, segment.ranks(chunk_start, chunk_stop))):
                    continue
                for line in reversed(segment.lines(chunk_start, chunk_stop)):
                    if line.rank in wanted and line.source in _PRINTED:
                        tails[line.rank].append(line)
                        if len(tails[line.rank]) == length:
                            wanted.remove(line.rank)
        if not wanted:
            break
    return {rank: tails[rank][::-1] for rank in ranks}
