"""Base classes for WebSockets that live only as long as their user's access."""

import asyncio
import time
from collections.abc import Iterable
from importlib import import_module
from io import BytesIO
from typing import Any

from channels.auth import get_user
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.utils import translation

from accounts.hints import user_group
from accounts.models import User

CLOSE_FORBIDDEN = 4403
# Hints can be lost, so access is also checked by the clock.
RECHECK_SECONDS = 30
BURST = 3  # One event, such as a job's end, brings a few hints, and the last may be the one that matters.


def _language_of(scope: dict[str, Any]) -> str:
    """Django's middleware chooses it for pages only."""
    return translation.get_language_from_request(ASGIRequest(scope | {"method": "GET"}, BytesIO()))


class UserSocket(AsyncWebsocketConsumer):
    """A socket for a signed-in user. Subclasses define `allowed` and any of the other hooks."""

    user: User
    is_open = False

    async def allowed(self) -> bool:
        """Whether `self.user` may use this socket. Asked on connecting, and again while it is open."""
        raise NotImplementedError

    def hint_groups(self) -> Iterable[str]:
        """The groups to listen to. Called once, after `allowed`, in a thread: it may query."""
        return ()

    async def on_open(self) -> None:
        """Called once the socket is accepted and subscribed."""

    async def on_hint(self) -> None:
        """Called for every hint to one of the groups."""

    async def on_close(self) -> None:
        """Called once when a socket that was open ends."""

    @property
    def route(self) -> dict[str, Any]:
        """The arguments captured from the URL."""
        return self.scope["url_route"]["kwargs"]

    async def connect(self) -> None:
        if not await self._has_access():
            await self.close(CLOSE_FORBIDDEN)
            return
        # Channels leaves `self.groups` when the socket ends.
        self.groups = await database_sync_to_async(lambda: [user_group(self.user.pk), *self.hint_groups()])()
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)
        await self.accept()
        self.is_open = True
        self._rechecks = asyncio.create_task(self._recheck_regularly())
        await self.on_open()

    async def __call__(self, scope: Any, *args: Any) -> None:
        try:
            with translation.override(_language_of(scope)):
                await super().__call__(scope, *args)
        finally:  # `disconnect` is skipped when a handler raises or Redis fails.
            await self._end()

    async def websocket_receive(self, message: Any) -> None:
        if self.is_open:
            await super().websocket_receive(message)

    async def hint(self, _message: dict[str, Any]) -> None:
        if self.is_open:
            await self.on_hint()

    async def recheck(self, _message: dict[str, Any] | None = None) -> None:
        if self.is_open and not await self._has_access():
            await self._end()
            await self.close(CLOSE_FORBIDDEN)

    async def _recheck_regularly(self) -> None:
        while self.is_open:
            await asyncio.sleep(RECHECK_SECONDS)
            await self.recheck()

    async def _end(self) -> None:
        if self.is_open:
            self.is_open = False
            if self._rechecks is not asyncio.current_task():
                self._rechecks.cancel()
            await self.on_close()

    async def _has_access(self) -> bool:
        # The scope's session and user are as they were at the handshake: read both afresh.
        session = import_module(settings.SESSION_ENGINE).SessionStore(self.scope["session"].session_key)
        user = await get_user({"session": session})  # type: ignore[typeddict-item]
        if not isinstance(user, User) or not user.is_active:
            return False
        self.user = user
        return await self.allowed()


class HintSocket(UserSocket):
    """Says "changed" at once, a few times in a row, and then every `interval` seconds while hints go on."""

    interval = 0.4

    async def on_open(self) -> None:
        self._changed = asyncio.Event()
        self._announcer = asyncio.create_task(self._announce())

    async def on_hint(self) -> None:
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
