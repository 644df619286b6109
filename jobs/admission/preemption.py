"""Asks a victim to give way. The reconciler stops it and queues it again."""

from django.utils import timezone

from jobs.admission.scheduler import Preemption
from jobs.models import Job, Why, because
from jobs.models.timeline import timeline_event
from jobs.models.work_queue import enqueue
from jobs.submission.actions import request_requeue


def preempt(preemption: Preemption) -> None:
    job = Job.objects.defer("secrets").get(pk=preemption.victim.request.job)
    row = Job.objects.filter(pk=job.pk)
    if preemption.victim.retained:
        if row.filter(release_requested_at=None).update(release_requested_at=timezone.now()):
            timeline_event(job, because(Why.RELEASED_EARLY)).save()
            enqueue(job.pk)
    elif request_requeue(job, preemption.why):
        row.update(preempted_by=[*job.preempted_by, preemption.by.job])
