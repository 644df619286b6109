"""Whether a named port would open now."""

from dataclasses import dataclass

from asgiref.sync import async_to_sync
from django.utils.translation import gettext as _

from jobs.lifecycle.drivers.target import find_instance
from jobs.lifecycle.ports.endpoints import (
    NoAnswer,
    NotListening,
    Unavailable,
    find_endpoint,
    is_app,
    own_page,
)
from jobs.lifecycle.ports.http import fetch
from jobs.models import Job, State
from jobs.planning import KINDS

COMMAND_NOT_FOUND = 127


@dataclass(frozen=True)
class Readiness:
    problem: str = ""  # Empty if it is ready.
    pending: bool = False  # Waiting may be all that it takes.


def readiness(job: Job, rank: int, name: str) -> Readiness:
    instance = find_instance(job, rank)
    if not (instance and instance.alive):
        if instance and instance.exit_code == COMMAND_NOT_FOUND and is_app(job):
            return Readiness(_lacks_program(job))
        if job.state in (State.QUEUED, State.STARTING) or job.finished:
            return Readiness(job.reason, pending=not job.finished)
    try:
        async_to_sync(fetch)(find_endpoint(job, rank, name), "/")
    except NoAnswer:
        pass  # It has taken the connection. The browser has more patience.
    except NotListening as problem:
        starting = _("%(app)s is starting.") % {"app": KINDS[job.kind].label}
        own = name == own_page(job)
        return Readiness(starting if own else str(problem), pending=not job.finished)
    except Unavailable as problem:
        return Readiness(str(problem))
    return Readiness()


def _lacks_program(job: Job) -> str:
    if job.pools.filter(driver="local").exists():
        message = _("A program of the command was not found: is “%(command)s” installed on this machine?")
    else:
        message = _(
            "A program of the command was not found: does the image have “%(command)s”? "
            "Choose an image that has it, or install it on the command's first line."
        )
    return message % {"command": KINDS[job.kind].default_command.partition(" --")[0]}
