"""Stores a recording as the attempt that the console would have made of it."""

import json
from datetime import UTC, datetime

from jobs.lifecycle.drivers.status import exit_reason
from jobs.models.reasons import because
from jobs.models.why import Why
from tests.jobs.logs.diagnosis.corpus.record import HERE
from tests.jobs.logs.helpers import NOON, SECOND, make_job, put, writer_of

EXIT_SECONDS = 1  # A container ends a little after its command.


def recording(name):
    text = (HERE / "recordings" / f"{name}.jsonl").read_text(encoding="utf-8")
    head, *lines = map(json.loads, text.split("\n")[:-1])
    return head | {"lines": lines}


def moment(at):
    return datetime.fromtimestamp(NOON / SECOND + at, UTC)


def replay(halted, ends, lines):
    job = make_job(len(ends), "failed")
    attempt, writer = job.latest_attempt, writer_of(job)
    for at, rank, text in lines:
        put(writer, text, rank, time=NOON + int(at * SECOND))
    for instance, (code, ended, stopped) in zip(attempt.instances.all(), ends, strict=True):
        instance.state = "stopped" if stopped else "failed" if code else "succeeded"
        instance.why = because(Why.ENDED_WITH_JOB) if stopped else exit_reason(instance.name, code)
        instance.exit_code, instance.finished_at = code, moment(int(ended + EXIT_SECONDS))
        instance.save()
        attempt.why = instance.why if instance.state == "failed" else attempt.why
    attempt.enter("terminating", moment(halted + EXIT_SECONDS))
    return attempt
