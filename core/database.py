"""For replies that take several queries, while the watcher changes what they read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Let every query inside see the database as the first did. It holds up no writer, and may not write."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        with _as_reader(connection), transaction.atomic():
            yield
    else:
        with transaction.atomic():
            _execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield


@contextmanager
def _as_reader(sqlite: Any) -> Iterator[None]:
    """Begin transactions without the write lock, which our others take at once."""
    _execute("PRAGMA query_only = ON")
    usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
    try:
        yield
    finally:
        sqlite.transaction_mode = usual
        _execute("PRAGMA query_only = OFF")


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)
