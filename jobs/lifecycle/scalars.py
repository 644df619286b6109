"""Reads what an attempt adds to the event files in its output folder: while it runs, and at its end."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from django.db.models import Q

from core.broadcasts import broadcast
from core.resilience import logging_errors
from jobs.files.folders import Folder, Item, NoSuchFile, Unreadable
from jobs.files.output import outputs_of
from jobs.files.pod_folder import PodFolder
from jobs.files.reader_pods import Starting
from jobs.lifecycle.decide import Observation
from jobs.logs import broadcast_group
from jobs.logs.curves.event_files import BLOCK_BYTES, NAME_PART, read_block
from jobs.logs.curves.scalars import Progress, Scalars, curve_name
from jobs.logs.store import attempt_dir
from jobs.models import FINAL_STATES, Attempt, Phase, Reason, Step, Why, because
from jobs.planning import Plan
from jobs.planning.render.storage import output_name

MAX_FILES = 500
MAX_EARLIER_ATTEMPTS = 32
CLOCK_SKEW = timedelta(minutes=1)
TURN_SECONDS = 2  # Of reading at a time.
RETRY_SECONDS, FINAL_WAIT_SECONDS = 0.5, 120


class Behind(Unreadable):
    """One turn was too short to read it all."""


class ScalarReader:
    """Reads the output of the job's first task. `wait` is as for `outputs_of`."""

    def __init__(self, attempt: Attempt, plan: Plan, wait: float | None) -> None:
        self.attempt, self.plan, self.wait = attempt, plan, wait
        self._directory = attempt_dir(attempt.job_id, attempt.number)
        self._wanted = frozenset(map(curve_name, plan.spec.curves))
        self.scalars = Scalars.load(self._directory) or Scalars(plan.leader.rank)
        self._folder: Folder | None = None
        self.has_news = False  # Since the last save.

    @property
    def folder(self) -> Folder | None:
        """None once the workspace has lost the storage."""
        if not self._folder:
            outputs = outputs_of(self.attempt.job, self.plan.resolved, wait=self.wait)
            pool = self.plan.spec.tasks[0].pool
            self._folder = next((each.folder for each in outputs if each.pool == pool), None)
        return self._folder

    def close(self) -> None:
        """Give up the folder. The next reading finds it again, by the pool's settings then."""
        folder, self._folder = self._folder, None
        if folder:
            folder.close()

    def catch_up(self) -> bool:
        """Read for a while, and return whether all was read. Raises `Unreadable`."""
        if not (folder := self.folder):
            raise Unreadable
        found = folder.search(NAME_PART)
        deadline = time.monotonic() + TURN_SECONDS
        # A file's name has the time at which it was begun.
        for file in sorted(found, key=lambda each: (each.name, each.path)):
            with suppress(NoSuchFile):
                if not self._read(folder, file, deadline):
                    return False
        return True

    def save(self, final: bool) -> None:
        self.scalars.save(self._directory, final)
        self.has_news = False
        broadcast(broadcast_group(self.attempt.job_id))

    def _read(self, folder: Folder, file: Item, deadline: float) -> bool:
        key, size, files = file.path.encode(errors="replace").decode(), file.size or 0, self.scalars.files
        if key not in files:
            began = self.attempt.entered(Phase.STARTING) or self.attempt.created_at
            if len(files) >= MAX_FILES or (file.modified and file.modified < began - CLOCK_SKEW):
                return True
            files[key] = replace(self._read_earlier.get(key) or Progress())
            self.has_news = True
        if size < files[key].size:  # It was written anew.
            files[key] = Progress()
        progress = files[key]
        while size > max(progress.offset, progress.size):
            if time.monotonic() > deadline:
                return False
            block = b"".join(folder.read(file.path, BLOCK_BYTES, progress.offset)[1])
            events, used = read_block(block)
            self.scalars.add(key, events, self._wanted)
            if len(block) < BLOCK_BYTES or not used:  # At its end. What is left is a part of a record.
                progress.size = size
            progress.offset += used
            self.has_news = True
        progress.size = size
        return True

    @cached_property
    def _read_earlier(self) -> dict[str, Progress]:
        """What earlier attempts have read in the same folder, even those of a job that it continues."""
        name, job = output_name(self.plan.resolved), self.attempt.job
        sharing = Q(job=job) | Q(job=name) | Q(job__workspace=job.workspace_id, job__spec__continues=name)
        earlier = Attempt.objects.filter(sharing if name != job.pk else Q(job=job), phase=Phase.RELEASED)
        files: dict[str, Progress] = {}
        for job_id, number in earlier.order_by("-pk").values_list("job", "number")[:MAX_EARLIER_ATTEMPTS]:
            if scalars := Scalars.load(attempt_dir(job_id, number)):
                files = scalars.files | files
        return files


def has_output(plan: Plan) -> bool:
    task = plan.spec.tasks[0]
    return bool(task.output) or plan.resolved.pools[task.pool].local


def reading_is_due(observed: Observation) -> bool:
    """Return whether the event files must be read before the job may end.

    That is when the attempt has its result, and again if containers that outlived the result have ended.
    """
    attempt, pool = observed.attempt, observed.plan.spec.tasks[0].pool
    if attempt.state not in FINAL_STATES or not has_output(observed.plan) or attempt.job.delete_requested_at:
        return False
    has_run = any(each.started_at or each.exit_code is not None for each in observed.instances_in(pool))
    return has_run and not attempt.step_at(pool, _next_step(observed, pool))


def read_final_scalars(observed: Observation, pool: str) -> Reason | None:
    """Do the reading that is due, unless it is worth another try. Return a warning for the timeline."""
    attempt, clock, step = observed.attempt, observed.clock, _next_step(observed, pool)
    is_last, failure = step is Step.LAST_SCALARS_READ, None
    with logging_errors("The event files of job %s cannot be read", attempt.job_id):
        failure = _read_to_the_end(observed, pool, is_last)
    # A container may have been stopped meanwhile. Any other failure would keep the job waiting in vain.
    may_pass = isinstance(failure, Starting | Behind) or (not is_last and attempt.phase == Phase.TERMINATING)
    since = attempt.step_at(pool, Step.STOPPED) or attempt.finished_at
    if failure and may_pass and not clock.passed(since, FINAL_WAIT_SECONDS):
        clock.wake_in(RETRY_SECONDS)
        return None
    attempt.take_step(pool, step, clock.now)
    return because(Why.EVENTS_UNREAD, message=str(failure)) if failure and is_last else None


def _next_step(observed: Observation, pool: str) -> Step:
    is_given_up = observed.attempt.step_at(pool, Step.STOPPED) or observed.attempt.step_at(pool, Step.DELETED)
    is_alive = not is_given_up and any(each.alive for each in observed.instances_in(pool))
    return Step.SCALARS_READ if is_alive else Step.LAST_SCALARS_READ


def _read_to_the_end(observed: Observation, pool: str, is_last: bool) -> Unreadable | None:
    """Return what keeps the reading from the end of files that are known to be there."""
    attempt, failure = observed.attempt, None
    was_told = bool(attempt.step_at(pool, Step.EVENT_FILES_SEEN))
    with closing(ScalarReader(attempt, observed.plan, wait=None)) as reader:
        if was_told or reader.scalars.files:  # Only then is it worth a reader pod.
            reader.wait = 0
        elif is_last and isinstance(reader.folder, PodFolder):
            return None
        try:
            if not reader.catch_up():
                raise Behind
        except Unreadable as error:
            failure = error
        if reader.scalars.files:
            reader.scalars.incomplete = bool(failure)
            reader.save(final=True)
        return failure if was_told or reader.scalars.files else None
