"""Records that somebody uses an app, so that it is not stopped as idle."""

import time

from channels.db import database_sync_to_async
from django.utils import timezone

from core.resilience import logging_errors
from jobs.lifecycle.drivers.target import Target
from jobs.lifecycle.ports.idle import note_use
from jobs.planning import KINDS
from jobs.planning.kinds.apps import Notebook
from jobs.web.ports.headers import Headers, is_navigation

PRECISION_SECONDS = 5  # Spares most requests a write.

_noted: dict[int, float] = {}


def is_use(app: str, method: str, path: str, headers: Headers) -> bool:
    """Return whether a request shows that somebody is there."""
    # An open JupyterLab polls, and stores its layout, for ever. Its kernels and terminals are asked instead.
    changes_files = method != "GET" and path.startswith("/api/contents")
    return app != Notebook.name or changes_files or is_navigation(method, headers)


async def note(kind: str, target: Target) -> None:
    attempt_id, now = target.instance.attempt_id, time.monotonic()
    for each in [each for each, at in _noted.items() if now - at > PRECISION_SECONDS]:
        del _noted[each]
    if KINDS[kind].is_app and attempt_id not in _noted:
        _noted[attempt_id] = now
        with logging_errors("The use of attempt %s could not be recorded", attempt_id):
            await database_sync_to_async(note_use)(attempt_id, timezone.now())
