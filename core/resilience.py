"""Lets a loop over rows outlive a bad one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


@contextmanager
def logging_errors(message: str, *args: object) -> Iterator[None]:
    """Log whatever the block raises, and go on after it."""
    try:
        yield
    except Exception:
        logger.exception(message, *args)
