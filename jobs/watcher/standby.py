"""Lets several watchers run, of which one works: the log store has a single writer."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import Error, connection

from jobs.models import Heartbeat
from jobs.models.lease import Lease

logger = logging.getLogger(__name__)

ACTIVE_WATCHER = "active watcher"
TERM = timedelta(seconds=20)
GIVE_UP_SECONDS = 15  # Shorter, so that the holder is gone before another may begin.
RETRY_SECONDS = 2


@contextmanager
def as_active_watcher() -> Iterator[None]:
    """Wait for the lease and keep it. The process ends at once if it cannot renew it in time."""
    # Handlers, because a container's first process ignores signals that have none.
    signal.signal(signal.SIGALRM, _give_up)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    lease = Lease(Heartbeat.objects.filter(name=ACTIVE_WATCHER), TERM)
    while not _take(lease):
        time.sleep(RETRY_SECONDS)
    logger.info("%s is now the watcher.", lease.holder)
    ending = threading.Event()

    def renew() -> None:
        while not ending.wait(RETRY_SECONDS):
            _take(lease)
        with suppress(Error):
            lease.release()

    renewer = threading.Thread(target=renew, name="lease", daemon=True)
    renewer.start()
    try:
        yield
    finally:
        ending.set()
        renewer.join(RETRY_SECONDS)


def _take(lease: Lease) -> bool:
    asked_at = time.monotonic()
    try:
        Heartbeat.objects.get_or_create(name=ACTIVE_WATCHER)
        taken = lease.take()
    except Error as error:
        logger.warning("Cannot reach the watcher's lease: %s", error)
        connection.close()
        return False
    if taken:
        # SIGALRM ends the process even while this thread hangs on the database.
        signal.alarm(max(1, int(GIVE_UP_SECONDS - (time.monotonic() - asked_at))))
    return taken


def _give_up(*_signal: object) -> None:
    logger.error("The watcher's lease could not be renewed. Ending, so that a standby can take over.")
    os._exit(1)
