"""Lets several watchers run, of which one works: the log store has a single writer."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from django.db import Error, connection

from portal.models import Lease

logger = logging.getLogger(__name__)

LEASE_SECONDS = 20
GIVE_UP_SECONDS = 15  # Shorter, so that the holder is gone before another may begin.
RETRY_SECONDS = 2


def _take(name: str, holder: str) -> bool:
    asked_at = time.monotonic()
    try:
        taken = Lease.take(name, holder, LEASE_SECONDS)
    except Error as error:
        logger.warning("Cannot reach the %s's lease: %s", name, error)
        connection.close()
        return False
    if taken:
        # SIGALRM ends the process even while this thread hangs on the database.
        signal.alarm(max(1, int(GIVE_UP_SECONDS - (time.monotonic() - asked_at))))
    return taken


@contextmanager
def holding_lease(name: str) -> Iterator[None]:
    """Waits for the lease. The process ends at once if it then cannot renew it in time."""
    holder = f"{socket.gethostname()} {uuid4().hex[:8]}"
    # Handlers, because a container's first process ignores signals that have none.
    signal.signal(signal.SIGALRM, lambda *_: _abandon(name))
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    while not _take(name, holder):
        time.sleep(RETRY_SECONDS)
    logger.info("%s is now the %s.", holder, name)
    ending = threading.Event()

    def renew() -> None:
        while not ending.wait(RETRY_SECONDS):
            _take(name, holder)
        with suppress(Error):
            Lease.release(name, holder)

    renewer = threading.Thread(target=renew, name="lease", daemon=True)
    renewer.start()
    try:
        yield
    finally:
        ending.set()
        renewer.join(RETRY_SECONDS)


def _abandon(name: str) -> None:
    logger.error("The %s's lease could not be renewed. Ending, so that a standby can take over.", name)
    os._exit(1)
