"""Tell open pages that something changed. A broadcast carries no data, so losing one loses nothing."""

import asyncio
import logging
import threading

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction

logger = logging.getLogger(__name__)

SEND_TIMEOUT = 2
_sender: asyncio.AbstractEventLoop | None = None


def start_sender() -> None:
    """Keep one loop for broadcasts in a process that is no web server.

    Otherwise each would start a loop and a connection of its own.
    """
    global _sender
    _sender = asyncio.new_event_loop()
    threading.Thread(target=_sender.run_forever, name="broadcasts", daemon=True).start()


def broadcast(group: str) -> None:
    """Tell a group of a change once the current transaction commits. Never raises."""
    transaction.on_commit(lambda: _send_from_thread(group, "changed"), robust=True)


async def abroadcast(group: str) -> None:
    await _send(group, "changed")


def access_changed(user_id: int) -> None:
    """Make the user's open sockets check again that they may stay open."""
    transaction.on_commit(lambda: _send_from_thread(user_group(user_id), "recheck"), robust=True)


def user_group(user_id: int) -> str:
    return f"user.{user_id}"


def _send_from_thread(group: str, kind: str) -> None:
    if _sender:
        asyncio.run_coroutine_threadsafe(_send(group, kind), _sender)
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
