"""Tell open pages that something changed. A broadcast carries no data, so losing one loses nothing."""

import asyncio
import logging
import threading
import time
from queue import SimpleQueue
from typing import Any

import redis
from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction

logger = logging.getLogger(__name__)

SEND_TIMEOUT = 2
BATCH_SECONDS = 0.01
GROUP_CHANNEL = "asgi__group__{}"  # As channels_redis names it.


class Sender:
    """Sends all the broadcasts that wait in one request, and each only once.

    The channel layer makes one request at a time for each, which falls behind at a few hundred a second.
    """

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[str, str]] = SimpleQueue()
        threading.Thread(target=self._run, name="broadcasts", daemon=True).start()

    def add(self, group: str, kind: str) -> None:
        self._waiting.put((group, kind))

    def _run(self) -> None:
        layer: Any = get_channel_layer()
        timeouts = {"socket_timeout": SEND_TIMEOUT, "socket_connect_timeout": SEND_TIMEOUT}
        pipeline = redis.Redis.from_url(settings.REDIS_URL, **timeouts).pipeline(transaction=False)
        while True:
            batch = {self._waiting.get()}
            batch.update(self._waiting.get() for _ in range(self._waiting.qsize()))
            for group, kind in batch:
                pipeline.publish(GROUP_CHANNEL.format(group), layer.serialize({"type": kind}))
            try:
                pipeline.execute()
            except redis.RedisError as error:  # Redis may be away at any moment.
                logger.warning("%d broadcasts were lost: %r", len(batch), error)
            time.sleep(BATCH_SECONDS)


_sender: Sender | None = None


def start_sender() -> None:
    """Have a thread send the broadcasts of a process that is no web server."""
    global _sender
    _sender = Sender()


def broadcast(group: str) -> None:
    """Tell a group of a change once the current transaction commits. Never raises."""
    transaction.on_commit(lambda: _send_from_thread(group, "changed"), robust=True)


async def abroadcast(group: str) -> None:
    if _sender:
        _sender.add(group, "changed")
    else:
        await _send(group, "changed")


def access_changed(user_id: int) -> None:
    """Make the user's open sockets check again that they may stay open."""
    transaction.on_commit(lambda: _send_from_thread(user_group(user_id), "recheck"), robust=True)


def user_group(user_id: int) -> str:
    return f"user.{user_id}"


def _send_from_thread(group: str, kind: str) -> None:
    if _sender:
        _sender.add(group, kind)
    else:
        async_to_sync(_send)(group, kind)


async def _send(group: str, kind: str) -> None:
    layer = get_channel_layer()
    assert layer is not None
    try:
        async with asyncio.timeout(SEND_TIMEOUT):
            await layer.group_send(group, {"type": kind})
    except Exception as error:  # Redis may be away at any moment.
        logger.warning("A broadcast to %s was lost: %r", group, error)
