"""Failures that the console outlives."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


class Unavailable(Exception):
    """Stored data cannot be read now. Its text is a sentence for the user."""


@contextmanager
def logging_errors(message: str, *args: object) -> Iterator[None]:
    """Log whatever the block raises, and go on after it."""
    try:
        yield
    except Exception:
        logger.exception(message, *args)
