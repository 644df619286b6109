"""Celery may run a task twice, or lose it; a worker may die at any moment."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from jobs.lifecycle.removal import release_stray_allocations
from jobs.lifecycle.unit_of_work import LeaseLost, UnitOfWork
from jobs.models import Job
from jobs.models.work_queue import claim, enqueue, enqueue_due, resend_lost
from pools.models import Allocation


def later(seconds):
    return time_machine.travel(timezone.now() + timedelta(seconds=seconds))


def test_many_changes_send_one_message_and_a_repeated_message_finds_no_work(
    job, sent, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        for _ in range(5):
            enqueue(job.pk)
    assert sent == [("reconcile", job.pk)]
    with claim(job.pk) as first:
        assert first
    with claim(job.pk) as second:
        assert second is None


def test_a_change_during_a_pass_is_answered_by_another_pass(job, sent):
    enqueue(job.pk)
    with claim(job.pk):
        enqueue(job.pk)
        with claim(job.pk) as rival:
            assert rival is None
        assert sent == []
    assert sent == [("reconcile", job.pk)]


def test_housekeeping_sends_a_lost_message_again_but_not_a_late_one(job, sent):
    sent_at = timezone.now()
    enqueue(job.pk)
    with later(600):
        resend_lost(sent_at)
        assert sent == []
        resend_lost(timezone.now())
    assert sent == [("reconcile", job.pk)]


def test_a_stalled_worker_is_replaced_and_can_then_write_nothing(job, sent, database_follows_clock):
    enqueue(job.pk)
    with claim(job.pk) as stalled:
        work = UnitOfWork(job, stalled.lease)
        with later(16):
            enqueue_due()
            assert sent == [("reconcile", job.pk)]
            with claim(job.pk) as successor:
                assert successor
        job.state = "failed"
        with pytest.raises(LeaseLost):
            work.save()
    assert Job.objects.get().state == "queued"


def test_a_pass_keeps_what_was_asked_for_meanwhile(job, sent):
    enqueue(job.pk)
    with claim(job.pk) as claimed:
        work = UnitOfWork(job, claimed.lease)
        Job.objects.update(stop_requested_at=timezone.now())
        job.state = "starting"
        work.save()
    job.refresh_from_db()
    assert job.state == "starting" and job.stop_requested_at


def test_an_allocation_without_a_live_attempt_is_released(job):
    live, released = job.latest_attempt, job.attempts.create(number=2, phase="released")
    for attempt in (live, released, None):
        Allocation.objects.create(pool=job.pools.get(), workspace=job.workspace, attempt=attempt)
    release_stray_allocations()
    assert [each.attempt for each in Allocation.objects.filter(released_at=None)] == [live]


def test_a_worker_whose_clock_runs_ahead_cannot_take_a_live_lease(job, sent):
    enqueue(job.pk)
    with claim(job.pk):
        enqueue(job.pk)
        with later(3600), claim(job.pk) as rival:
            assert rival is None
