"""The only writer of a job's state and of its objects in any pool: observe, decide, write, act."""

from django.conf import settings
from django.utils import timezone

from jobs.findings import Invalid
from jobs.kinds import make_plan
from jobs.lifecycle.decide import Clock, Facts, Verdict, decide
from jobs.lifecycle.ending import Ending
from jobs.lifecycle.fleet import Fleet
from jobs.lifecycle.lease import lease_on
from jobs.lifecycle.ledger import Ledger
from jobs.lifecycle.queueing import wait_for_admission
from jobs.lifecycle.recovery import queue_next_attempt
from jobs.lifecycle.removal import remove_job
from jobs.lifecycle.signals import send_job_event
from jobs.lifecycle.silence import measure_silence
from jobs.models import Attempt, Event, Job
from jobs.plan import Launch
from jobs.reasons import Reason, because
from jobs.states import FINAL_STATES, State

# Pod events drive a job. This only bounds the harm of one that never arrives.
BACKSTOP_SECONDS = 900


def reconcile(job_id: str) -> None:
    with lease_on(job_id) as lease:
        if lease is None:
            return
        job = Job.objects.get(pk=job_id)
        attempt, clock, ledger = job.latest_attempt, Clock(timezone.now()), Ledger(job, lease)
        attempt.job = job
        ledger.track([attempt])

        if attempt.state == State.QUEUED:
            wait_for_admission(job, attempt, clock, ledger)
        if attempt.admitted_at and not attempt.released_at:
            _drive(job, attempt, clock, ledger)
        if job.delete_requested_at and job.finished and attempt.released_at:
            remove_job(job)
        lease.wake_at = clock.wake_at


def _drive(job: Job, attempt: Attempt, clock: Clock, ledger: Ledger) -> None:
    facts = Facts(
        make_plan(Launch.model_validate(attempt.launch)),
        attempt,
        list(attempt.instances.all()),
        clock,
        stop_requested=bool(job.stop_requested_at),
        pool_grace_seconds=settings.POOL_GRACE_SECONDS,
    )
    ledger.track(facts.instances)
    fleet, ending = Fleet(job, facts), Ending(job, facts, ledger)

    was_unreachable = attempt.unreachable
    fleet.observe()
    if returned := was_unreachable.keys() - attempt.unreachable.keys():
        for pool in sorted(returned):
            ledger.note(because("pool_back", pool=pool))
    elif attempt.state == State.RUNNING:
        measure_silence(job, facts)
    if attempt.state == State.STARTING and not facts.stop_requested:
        fleet.create_missing()
        _gather_starting_facts(job, facts)
    if attempt.state not in FINAL_STATES:
        _record(decide(facts), job, facts, ledger)
    if attempt.state not in (State.STARTING, State.RUNNING):
        ending.halt()
    _publish(job, attempt, ending)
    ledger.save()  # First, because a result cannot be read from a pod that is gone.

    fleet.steer()
    # No event tells of a refused gate, or that a job in which nothing had started is over.
    refused = attempt.state == State.RUNNING and any(view.refusal for view in facts.views.values())
    if refused or attempt.state == State.STOPPING:
        _record(decide(facts), job, facts, ledger)
    if attempt.halted_at:
        ending.conclude()
        ending.release()
        _publish(job, attempt, ending)
    if not attempt.released_at:
        clock.wake_in(BACKSTOP_SECONDS)
    elif not job.finished:
        _try_again(job, facts, ledger)
    ledger.save()


def _gather_starting_facts(job: Job, facts: Facts) -> None:
    # Time in a cluster's own queue does not count against the start deadline.
    queued = facts.views and all(view.queued for view in facts.views.values())
    facts.attempt.scheduled_at = None if queued else facts.attempt.scheduled_at or facts.clock.now
    if any(each.reason_code == "preparing" for each in facts.instances):
        warnings = job.events.filter(source=Event.Source.KUBERNETES, warning=True)
        facts.warnings = {each.subject: each.reason for each in warnings.exclude(title="FailedScheduling")}


def _record(verdict: Verdict, job: Job, facts: Facts, ledger: Ledger) -> None:
    attempt, now, spec = facts.attempt, facts.clock.now, facts.plan.spec
    attempt.state, attempt.why = verdict.state, verdict.why
    if not attempt.started_at and all(each.started_at for each in facts.instances):
        # A command may be over by the time that it is first seen.
        first_seen_running = verdict.state == State.RUNNING
        attempt.started_at = now if first_seen_running else min(now, facts.instances[0].started_at or now)
        job.started_at = job.started_at or attempt.started_at
    if verdict.state in FINAL_STATES:
        attempt.finished_at = now
    elif verdict.state == State.RUNNING:
        facts.clock.passed(attempt.started_at, spec.time_limit_seconds)
        if spec.silence and not facts.silent_since:
            facts.clock.wake_in(spec.silence.seconds)

    if verdict.why.code == "hung" and not job.hung_since:
        job.hung_since = now
        ledger.also(lambda: send_job_event(job, "hung"))
    elif job.hung_since and verdict.why.code in ("running", "finishing") and facts.silent_since:
        job.hung_since = None
        ledger.note(because("awake"))


def _publish(job: Job, attempt: Attempt, ending: Ending) -> None:
    """A job is in its attempt's state, except that it does not end while another attempt may follow."""
    job.retained_until = None if attempt.closed_at else attempt.retained_until
    if attempt.state != State.RUNNING:
        job.hung_since = None
    if attempt.state not in FINAL_STATES or (job.finished and job.state == attempt.state):
        job.state, job.why = attempt.state, attempt.best_reason
    elif job.finished:
        return
    elif ending.another_may_follow:
        job.state, job.why = State.STOPPING, because("clearing", cause=attempt.best_reason)
    elif ending.blame_is_open and not job.stop_requested_at:
        job.state, job.why = State.STOPPING, because("failing", cause=attempt.why)
    elif attempt.state == State.STOPPED or (job.stop_requested_at and job.state == State.STOPPING):
        _finish(job, State.STOPPED, because("stopped"))
        attempt.why = job.why if attempt.state == State.STOPPED else attempt.why
    else:
        _finish(job, attempt.state, attempt.best_reason)


def _try_again(job: Job, facts: Facts, ledger: Ledger) -> None:
    try:
        queue_next_attempt(job, facts.attempt, facts.plan.spec, facts.clock.now, ledger)
    except Invalid as invalid:
        _finish(job, State.FAILED, because("invalid", message=invalid.findings[0].message))
        ledger.also(lambda: send_job_event(job, "failed"))
    else:
        facts.clock.wake_at = job.not_before


def _finish(job: Job, state: str, why: Reason) -> None:
    job.state, job.why, job.finished_at = state, why, timezone.now()
