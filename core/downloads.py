"""Replies that last long: they must not hold one of the database's few connections meanwhile."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.db import connection


def give_connection_back() -> None:
    if not connection.in_atomic_block:
        connection.close()


async def streamed(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Yield the chunks from a thread.

    Under ASGI, Django would read a plain iterator into memory before it sent any.
    """
    await sync_to_async(give_connection_back)()
    read = sync_to_async(lambda: next(chunks, b""))
    while chunk := await read():
        yield chunk
