"""Celery may run a task twice, or lose it; a worker may die at any moment."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from jobs.lifecycle.agenda import kick, kick_due, resend_lost
from jobs.lifecycle.lease import LeaseLost, lease_on
from jobs.lifecycle.ledger import Ledger
from jobs.lifecycle.removal import release_stray_allocations
from jobs.models import Job
from pools.models import Allocation


def later(seconds):
    return time_machine.travel(timezone.now() + timedelta(seconds=seconds))


def test_many_kicks_send_one_message_and_a_repeated_message_finds_no_work(
    job, sent, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        for _ in range(5):
            kick(job.pk)
    assert sent == [("reconcile", job.pk)]
    with lease_on(job.pk) as first:
        assert first
    with lease_on(job.pk) as second:
        assert second is None


def test_a_kick_during_a_pass_is_answered_by_another_pass(job, sent):
    kick(job.pk)
    with lease_on(job.pk):
        kick(job.pk)
        with lease_on(job.pk) as rival:
            assert rival is None
        assert sent == []
    assert sent == [("reconcile", job.pk)]


def test_the_sweep_sends_a_lost_message_again_but_not_a_late_one(job, sent):
    sweep_sent_at = timezone.now()
    kick(job.pk)
    with later(600):
        resend_lost(sweep_sent_at)
        assert sent == []
        resend_lost(timezone.now())
    assert sent == [("reconcile", job.pk)]


def test_a_stalled_worker_is_replaced_and_can_then_write_nothing(job, sent):
    kick(job.pk)
    with lease_on(job.pk) as stalled:
        ledger = Ledger(job, stalled)
        with later(16):
            kick_due()
            assert sent == [("reconcile", job.pk)]
            with lease_on(job.pk) as successor:
                assert successor
        job.state = "failed"
        with pytest.raises(LeaseLost):
            ledger.save()
    assert Job.objects.get().state == "queued"


def test_a_pass_keeps_what_was_asked_for_meanwhile(job, sent):
    kick(job.pk)
    with lease_on(job.pk) as lease:
        ledger = Ledger(job, lease)
        Job.objects.update(stop_requested_at=timezone.now())
        job.state = "starting"
        ledger.save()
    job.refresh_from_db()
    assert job.state == "starting" and job.stop_requested_at


def test_an_allocation_without_a_live_attempt_is_released(job):
    for attempt in (1, 2):
        Allocation.objects.create(
            pool=job.pools.get(), workspace=job.workspace, job_id=job.pk, attempt=attempt
        )
    release_stray_allocations()
    assert [each.attempt for each in Allocation.objects.filter(released_at=None)] == [1]
