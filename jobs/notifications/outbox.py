"""From a job's event to a delivered message. The database holds what is owed, so a failure only delays it."""

from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.dispatch import receiver
from django.utils import timezone, translation
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from accounts.access import role_in
from jobs.diagnosis import diagnose
from jobs.lifecycle import agenda
from jobs.lifecycle.signals import job_event
from jobs.models import Job
from jobs.notifications import services
from jobs.notifications.models import Notice, Occasion

MAX_TRIES = 6
FIRST_RETRY = timedelta(minutes=1)
MAX_CAUSE_LENGTH = 1000


@receiver(job_event)
def queue_notices(job: Job, event: str, **_signal: object) -> None:
    subscriptions = list(job.owner.subscriptions.filter(occasion=event))
    if not subscriptions:
        return
    with translation.override(job.owner.language or settings.LANGUAGE_CODE):
        message = {"title": title(job, event), "body": body(job, event)}
    for subscription in subscriptions:
        key = {"attempt": job.attempt_number, "occasion": event, "channel_id": subscription.channel_id}
        notice, _created = job.notices.get_or_create(**key, defaults=message)
        transaction.on_commit(partial(agenda.send, "deliver_notice", str(notice.pk)))


def title(job: Job, event: str) -> str:
    titles = {
        "failed": _("Job failed: %(name)s"),
        "hung": _("Job hung: %(name)s"),
        "finished": _("Job succeeded: %(name)s"),
    }
    return titles[event] % {"name": " ".join(job.name.split())}


def body(job: Job, event: str) -> str:
    whose = _("Submitted by %(owner)s in %(workspace)s.") % {"owner": job.owner, "workspace": job.workspace}
    cause = Truncator(explanation(job) if event == Occasion.FAILED else job.reason).chars(MAX_CAUSE_LENGTH)
    return "\n".join([cause, whose, settings.PUBLIC_URL + job.get_absolute_url()])


def explanation(job: Job) -> str:
    diagnosis = diagnose(job.latest_attempt)
    parts = [job.reason, diagnosis.sentence not in job.reason and diagnosis.sentence, diagnosis.advice]
    return " ".join(str(part) for part in parts if part)


def deliver(notice_id: str) -> None:
    now = timezone.now()
    owed = Notice.objects.filter(pk=notice_id)
    notice = owed.filter(due_at__lte=now).select_related("channel", "job__owner").first()
    if notice is None:
        return
    # Setting the next try claims this one, and covers a worker that dies while sending.
    retry_at = now + FIRST_RETRY * 2**notice.tries if notice.tries + 1 < MAX_TRIES else None
    if not owed.filter(tries=notice.tries).update(tries=F("tries") + 1, due_at=retry_at):
        return
    channel, owner = notice.channel, notice.job.owner
    reachable = role_in(owner, notice.job.workspace_id) and (owner.email or not channel.is_email)
    if not reachable or services.send(channel, owner.email, notice.title, notice.body, notice.occasion):
        owed.update(due_at=None)


def resend_due() -> None:
    for notice_id in Notice.objects.filter(due_at__lte=timezone.now()).values_list("pk", flat=True)[:20]:
        agenda.send("deliver_notice", str(notice_id))
