"""Names a straggler once two looks in a row have found the same one, while the job went on."""

from jobs.lifecycle.silence import last_printed
from jobs.lifecycle.stacks import drivers_for, take_stacks
from jobs.models import Attempt, Phase, UsageSummary, Why, because
from jobs.models.timeline import announce, timeline_event
from jobs.stacks.stragglers import ROUNDS, find_straggler


def look_for_straggler(attempt_id: int) -> None:
    attempt = Attempt.objects.filter(pk=attempt_id, phase=Phase.RUNNING, job__hung_since=None).first()
    summary = UsageSummary.objects.filter(pk=attempt_id)
    if not (attempt and attempt.started_at and summary.exists()):
        return
    instances = list(attempt.instances.all())
    capture = take_stacks(attempt, instances, drivers_for(attempt, instances), ROUNDS)
    if not (found := find_straggler(capture)):
        summary.update(straggler={})
        return
    earlier = summary.get().straggler
    collectives = sum(each.counters.get("collectives", 0) for each in capture.programs)
    printed = last_printed(attempt, attempt.started_at, attempt.started_at).timestamp()
    # Ranks that wait for one long step, such as rank 0's evaluation, have no straggler.
    went_on = earlier and (printed > earlier["at"] or collectives > earlier["collectives"])
    steady = bool(went_on and earlier["rank"] == found.rank)
    summary.update(
        straggler=found._asdict()
        | {"at": capture.at.timestamp(), "collectives": collectives, "steady": steady}
    )
    named = attempt.job.events.filter(attempt_number=attempt.number, reason_code=Why.STRAGGLER)
    if steady and not named.filter(reason_args__rank=found.rank).exists():
        timeline_event(attempt.job, because(Why.STRAGGLER, **found._asdict())).save()
        announce(attempt.job)
