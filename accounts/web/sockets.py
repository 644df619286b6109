"""Base classes for WebSockets that live only as long as their user's access."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from typing import Any

from channels.auth import get_user
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.utils import translation
from redis import RedisError

from accounts.models import User
from accounts.web.api.authentication import bearer_secret, find_token, note_use
from core.broadcasts import user_group

logger = logging.getLogger(__name__)

CLOSE_TOO_BIG, CLOSE_FORBIDDEN, CLOSE_TRY_AGAIN = 1009, 4403, 4503
MAX_MESSAGE_BYTES = 1024 * 1024
# Broadcasts can be lost, so access is also checked by the clock.
RECHECK_SECONDS = 30
# In a row. A terminal outlives a restart of the database, but not a check that stays broken.
MAX_FAILED_CHECKS = 4
BURST = 3  # One event, such as a job's end, brings a few broadcasts, and the last may matter most.


def language_of(scope: dict[str, Any]) -> str:
    """Return the socket's language, which Django's middleware chooses for pages only."""
    return translation.get_language_from_request(ASGIRequest(scope | {"method": "GET"}, BytesIO()))


@database_sync_to_async
def _user_of_token(secret: str) -> User | None:
    token = find_token(secret)
    if token is None or token.expired or token.user.unconfirmed:
        return None
    note_use(token)
    return token.user


async def until_access_ends(user_id: int, allowed: Callable[[], Awaitable[bool]]) -> None:
    """Return once `allowed` no longer holds. This is `UserSocket`'s recheck, for other connections."""
    woken = asyncio.Event()
    listener = asyncio.create_task(_listen(user_group(user_id), woken))
    failures = 0
    try:
        while failures < MAX_FAILED_CHECKS:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), RECHECK_SECONDS)
            woken.clear()
            try:
                if not await allowed():
                    return
                failures = 0
            except Exception as error:
                logger.warning("The access of user %s could not be checked: %r", user_id, error)
                failures += 1
    finally:
        listener.cancel()


async def _listen(group: str, woken: asyncio.Event) -> None:
    layer = get_channel_layer()
    assert layer is not None
    with suppress(RedisError, OSError):  # Then the clock alone must do.
        channel = await layer.new_channel()
        try:
            await layer.group_add(group, channel)
            while True:
                woken.set()  # At first too, for what happened before the subscription.
                await layer.receive(channel)
        finally:
            await layer.group_discard(group, channel)


class UserSocket(AsyncWebsocketConsumer):
    """A socket for a session or an API token. Subclasses define `allowed` and any of the other hooks."""

    user: User
    is_open = False
    _failed_checks = 0

    async def allowed(self) -> bool:
        """Return whether `self.user` may use this socket. Asked on connecting, and again while it is open."""
        raise NotImplementedError

    def broadcast_groups(self) -> Iterable[str]:
        """Return the groups to listen to. Called once, after `allowed`, in a thread: it may query."""
        return ()

    async def on_open(self) -> None:
        """Handle a socket that has just been accepted and subscribed."""

    async def on_change(self) -> None:
        """Handle a broadcast to one of the groups."""

    async def on_close(self) -> None:
        """Clean up after a socket that was open."""

    @property
    def route(self) -> dict[str, Any]:
        """The arguments captured from the URL."""
        return self.scope["url_route"]["kwargs"]

    async def connect(self) -> None:
        if not await self._has_access():
            await self.close(CLOSE_FORBIDDEN)
            return
        # Channels leaves `self.groups` when the socket ends.
        self.groups = await database_sync_to_async(
            lambda: [user_group(self.user.pk), *self.broadcast_groups()]
        )()
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)
        await self.accept()
        self.is_open = True
        self._rechecks = asyncio.create_task(self._recheck_regularly())
        await self.on_open()

    async def __call__(self, scope: Any, *args: Any) -> None:
        try:
            with translation.override(language_of(scope)):
                await super().__call__(scope, *args)
        finally:  # `disconnect` is skipped when a handler raises or Redis fails.
            await self._end()

    async def websocket_receive(self, message: Any) -> None:
        if not self.is_open:
            return
        if len(message.get("bytes") or (message.get("text") or "").encode()) > MAX_MESSAGE_BYTES:
            await self._shut(CLOSE_TOO_BIG)
        else:
            await super().websocket_receive(message)

    async def changed(self, _message: dict[str, Any]) -> None:
        if self.is_open:
            await self.on_change()

    async def recheck(self, _message: dict[str, Any] | None = None) -> None:
        if not self.is_open:
            return
        try:
            allowed = await self._has_access()
        except Exception as error:
            logger.warning("The access to %s could not be checked: %r", self.scope["path"], error)
            self._failed_checks += 1
            if self._failed_checks >= MAX_FAILED_CHECKS:
                await self._shut(CLOSE_TRY_AGAIN)
            return
        self._failed_checks = 0
        if not allowed:
            await self._shut(CLOSE_FORBIDDEN)

    async def _recheck_regularly(self) -> None:
        while self.is_open:
            await asyncio.sleep(RECHECK_SECONDS)
            await self.recheck()

    async def _shut(self, code: int) -> None:
        try:
            await self._end()
        finally:
            await self.close(code)

    async def _end(self) -> None:
        if self.is_open:
            self.is_open = False
            if self._rechecks is not asyncio.current_task():
                self._rechecks.cancel()
            await self.on_close()

    async def _has_access(self) -> bool:
        user = await self._current_user()
        if not isinstance(user, User) or not user.is_active:
            return False
        self.user = user
        return await self.allowed()

    async def _current_user(self) -> object:
        authorization = dict(self.scope["headers"]).get(b"authorization", b"")
        if (secret := bearer_secret(authorization.decode("latin-1"))) is not None:
            return await _user_of_token(secret)
        # The scope's session and user are as they were at the handshake: read both afresh.
        session = import_module(settings.SESSION_ENGINE).SessionStore(self.scope["session"].session_key)
        return await get_user({"session": session})  # type: ignore[typeddict-item]


class ChangeSocket(UserSocket):
    """Says "changed" at once, a few times in a row, and then every `interval` seconds while changes go on."""

    interval = 0.4

    async def on_open(self) -> None:
        self._changed = asyncio.Event()
        self._announcer = asyncio.create_task(self._announce())

    async def on_change(self) -> None:
        self._changed.set()

    async def on_close(self) -> None:
        self._announcer.cancel()

    async def _announce(self) -> None:
        rested_at = 0.0
        while await self._changed.wait():
            self._changed.clear()
            await self.send("changed")
            now = time.monotonic()
            rested_at = max(rested_at, now) + self.interval
            await asyncio.sleep(rested_at - now - (BURST - 1) * self.interval)
