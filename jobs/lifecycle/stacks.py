"""Takes the stacks of an attempt's running instances, through their pools' drivers."""

import time
from collections.abc import Iterable
from contextlib import suppress

from django.core.exceptions import PermissionDenied
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import User
from core.broadcasts import broadcast
from core.threads import parallel_map
from jobs.lifecycle.drivers import driver_of
from jobs.lifecycle.drivers.base import Driver
from jobs.logs.masking import Masker
from jobs.models import Attempt, Instance, InstanceState, Job
from jobs.models.access import may_change
from jobs.models.secrets import secrets_given
from jobs.planning import ResolvedSpec, invalid, make_plan
from jobs.stacks.processes import Part, Process, read_processes
from jobs.stacks.report import Capture, save_report
from jobs.usage.store import Series
from pools.models import Pool
from pools.sizes import MIB

AT_ONCE = 64
DEADLINE_SECONDS = 60  # Instances whose turn has not come by then count as not answering.
PY_SPY_BYTES = 128 * MIB  # Closer to its memory limit than this, an instance is spared py-spy.


def show_stacks(user: User, job: Job) -> None:
    """Take and store a job's stacks because a user asks for them. Raises `Invalid` if nothing of it runs."""
    if not may_change(user, job):
        raise PermissionDenied(_("Your role in this workspace does not let you change this job."))
    attempt = job.latest_attempt
    instances = list(attempt.instances.all())
    if not any(map(is_running, instances)):
        raise invalid("", _("No instance of this job is running."))
    keep(attempt, take_stacks(attempt, instances, drivers_for(attempt, instances)), "request")


def drivers_for(attempt: Attempt, instances: list[Instance]) -> list[Driver]:
    plan = make_plan(ResolvedSpec.model_validate(attempt.resolved))
    pools = Pool.objects.filter(name__in=plan.resolved.pools, reachable=True)
    return [
        driver_of(pool)(pool, plan, [each for each in instances if each.pool == pool.name]) for pool in pools
    ]


def is_running(instance: Instance) -> bool:
    return instance.state == InstanceState.RUNNING and instance.alive


def take_stacks(
    attempt: Attempt, instances: list[Instance], drivers: Iterable[Driver], rounds: int = 1
) -> Capture:
    """Read every process once, and the program's own processes `rounds` times."""
    by_pool, masker = {each.pool.name: each for each in drivers}, Masker(secrets_given(attempt))
    running, deadline = list(filter(is_running, instances)), time.monotonic() + DEADLINE_SECONDS
    capture = Capture(timezone.now())

    def read(instance: Instance, rounds: int, pids: list[int]) -> list[Process] | None:
        if instance.pool not in by_pool or time.monotonic() > deadline:
            return None
        text = by_pool[instance.pool].take_stacks(instance.name, _has_room(attempt, instance), rounds, pids)
        # A file's or a function's name may hold a secret.
        return None if text is None else read_processes(instance.rank, masker.mask_message(text))

    def look(instance: Instance) -> list[Process] | None:
        processes = read(instance, 1, [])
        programs = {each.pid: each for each in processes or () if each.part is Part.PROGRAM and each.stack}
        if rounds > 1 and programs:
            for again in read(instance, rounds - 1, list(programs)) or ():
                if again.pid in programs:
                    programs[again.pid].rounds += again.rounds
        return processes

    for instance, processes in zip(running, parallel_map(look, running, AT_ONCE), strict=True):
        if processes is None:
            capture.unanswered.append(instance.rank)
        capture.processes += processes or []
    return capture


def keep(attempt: Attempt, capture: Capture, trigger: str) -> None:
    with suppress(OSError):  # A full disk has a banner of its own.
        save_report(attempt.job_id, attempt.number, capture, trigger)
    broadcast(f"job.{attempt.job_id}")


def _has_room(attempt: Attempt, instance: Instance) -> bool:
    samples = Series(attempt.job_id, attempt.number, instance.rank).read(1)
    limited = (each for each in samples if each.memory_limit_bytes)
    return all((each.memory_limit_bytes or 0) - (each.memory_bytes or 0) > PY_SPY_BYTES for each in limited)
