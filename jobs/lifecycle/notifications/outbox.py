"""Delivers notices. The database holds each until it is sent, so a failure only delays it."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone, translation
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from accounts.access import is_site_admin, role_in
from core.languages import in_every_language, in_readers_language
from core.resilience import logging_errors
from jobs.lifecycle.notifications import services
from jobs.logs.diagnosis import diagnose
from jobs.models import EventType, Job, Notice, Reason, State, Subscription, Sweep, Trial, Why, work_queue
from jobs.planning.spec.values import as_text
from pools.models import Pool

MAX_TRIES = 6
FIRST_RETRY = timedelta(minutes=1)
MAX_CAUSE_LENGTH = 1000


def notify(job: Job, event: EventType, why: Reason | None = None) -> None:
    """Queue the owner's notices. Call this in the change's own transaction, so that none is lost."""
    with logging_errors("The notices of job %s could not be written", job.pk), transaction.atomic():
        if _is_news(job, event):
            _queue_notices(job, event, lambda: {"title": title(job, event), "body": body(job, event, why)})


def notify_of_sweep(sweep: Sweep, best: Trial | None) -> None:
    """Queue the one notice of a sweep's end. It is kept with one of the trials."""

    def compose() -> dict[str, str]:
        counts = {"good": sweep.trials.filter(result=State.SUCCEEDED).count(), "all": sweep.trials.count()}
        lines = [_("%(good)d of %(all)d trials succeeded.") % counts]
        if best:
            values = ", ".join(f"{name}={as_text(value)}" for name, value in sorted(best.parameters.items()))
            lines.append(f"{sweep.settings.metric} {best.score:.6g}: {values}")
        return {
            "title": _("Sweep ended: %(name)s") % {"name": " ".join(sweep.name.split())},
            "body": "\n".join([*lines, settings.PUBLIC_URL + sweep.get_absolute_url()]),
        }

    with logging_errors("The notices of sweep %s could not be written", sweep.pk), transaction.atomic():
        if job := Job.objects.filter(trial__sweep=sweep, delete_requested_at=None).first():
            _queue_notices(job, EventType.FINISHED, compose)


def notify_of_stop(job: Job) -> None:
    """Tell the owner if someone else has stopped the job and said why, or if a chain broke before it."""
    by_another = job.why.code is Why.STOPPED_BY and job.why.args["user"] != job.owner.username
    if by_another or (job.why.code is Why.EARLIER_FAILED and not Trial.objects.filter(job=job).exists()):
        notify(job, EventType.PREEMPTED)


def notify_admins(pool: Pool, node: str, reason: str) -> None:
    """Queue the notices of a quarantine. A room gets one, however many admins have chosen it."""
    wanted = Subscription.objects.filter(
        occasion=EventType.NODE, user__is_superuser=True, user__is_active=True
    )
    stored = in_every_language(reason)
    chosen = {
        (each.channel_id, each.channel.is_email and each.user_id): each
        for each in wanted.select_related("channel", "user")
    }
    for each in chosen.values():
        with translation.override(each.user.language or settings.LANGUAGE_CODE):
            notice = Notice.objects.create(
                admin=each.user,
                channel=each.channel,
                occasion=EventType.NODE,
                title=_("Node quarantined: %(node)s in %(pool)s") % {"node": node, "pool": pool.name},
                body=f"{in_readers_language(stored)}\n{settings.PUBLIC_URL}{pool.get_absolute_url()}#node-health",
            )
        transaction.on_commit(partial(work_queue.send, "deliver_notice", str(notice.pk)))


def _is_news(job: Job, event: EventType) -> bool:
    """Of a sweep's results, only its first failure is. `notify_of_sweep` sums up the rest."""
    if event not in (EventType.FINISHED, EventType.FAILED) or not (
        trial := Trial.objects.filter(job=job).first()
    ):
        return True
    told = Notice.objects.filter(job__trial__sweep=trial.sweep_id, occasion=event)
    return event == EventType.FAILED and not told.exists()


def _queue_notices(job: Job, event: EventType, compose: Callable[[], dict[str, str]]) -> None:
    subscriptions = list(job.owner.subscriptions.filter(occasion=event))
    if not subscriptions:
        return
    with translation.override(job.owner.language or settings.LANGUAGE_CODE):
        message = compose()
    for subscription in subscriptions:
        key = {"attempt": job.attempt_number, "occasion": event, "channel_id": subscription.channel_id}
        notice, _created = job.notices.get_or_create(**key, defaults=message)
        transaction.on_commit(partial(work_queue.send, "deliver_notice", str(notice.pk)))


def title(job: Job, event: str) -> str:
    titles = {
        "failed": _("Job failed: %(name)s"),
        "hung": _("Job hung: %(name)s"),
        "idle": _("Job idle: %(name)s"),
        "preempted": _("Job interrupted: %(name)s"),
        "finished": _("Job succeeded: %(name)s"),
    }
    return titles[event] % {"name": " ".join(job.name.split())}


def body(job: Job, event: str, why: Reason | None = None) -> str:
    whose = _("Submitted by %(owner)s in %(workspace)s.") % {"owner": job.owner, "workspace": job.workspace}
    reason = why.sentence if why else job.reason
    cause = Truncator(explanation(job) if event == EventType.FAILED else reason).chars(MAX_CAUSE_LENGTH)
    return "\n".join([cause, whose, settings.PUBLIC_URL + job.get_absolute_url()])


def explanation(job: Job) -> str:
    diagnosis = diagnose(job.latest_attempt)
    parts = [job.reason, diagnosis.sentence not in job.reason and diagnosis.sentence, diagnosis.advice]
    return " ".join(str(part) for part in parts if part)


def deliver(notice_id: str) -> None:
    now = timezone.now()
    row = Notice.objects.filter(pk=notice_id)
    notice = row.filter(due_at__lte=now).select_related("channel", "job__owner").first()
    if notice is None:
        return
    # Setting the next try claims this one, and covers a worker that dies while sending.
    retry_at = now + FIRST_RETRY * 2**notice.tries if notice.tries + 1 < MAX_TRIES else None
    if not row.filter(tries=notice.tries).update(tries=F("tries") + 1, due_at=retry_at):
        return
    channel, reader = notice.channel, notice.job.owner if notice.job else notice.admin
    assert reader
    may_know = role_in(reader, notice.job.workspace_id) if notice.job else is_site_admin(reader)
    reachable = may_know and (reader.email or not channel.is_email)
    if not reachable or services.send(channel, reader.email, notice.title, notice.body, notice.occasion):
        row.update(due_at=None)


def resend_due() -> None:
    for notice_id in Notice.objects.filter(due_at__lte=timezone.now()).values_list("pk", flat=True)[:20]:
        work_queue.send("deliver_notice", str(notice_id))
