"""Ends a worker that is alive but does no work, so that whatever started it starts another."""

import logging
import os
import threading
import time
from contextlib import suppress

from celery import signals
from django.db import DatabaseError, connection

from jobs.models import health

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 60


class Watchdog:
    def __init__(self) -> None:
        self.has_worked = False

    def start(self) -> None:
        signals.task_postrun.connect(self.note_work, weak=False)
        threading.Thread(target=self._guard, name="watchdog", daemon=True).start()

    def note_work(self, **_task: object) -> None:
        self.has_worked = True

    def is_stuck(self) -> bool:
        """Return whether no task has ended here since the last call, and no worker answers the watcher."""
        has_worked, self.has_worked = self.has_worked, False
        return not has_worked and health.stopped_parts() == [health.WORKER]

    def _guard(self) -> None:
        while True:
            time.sleep(PATIENCE_SECONDS)
            with suppress(DatabaseError):
                if self.is_stuck():
                    logger.error("This worker has done nothing for %d s, so it ends.", PATIENCE_SECONDS)
                    os._exit(1)  # An orderly exit would wait for the threads that hang.
            connection.close()
