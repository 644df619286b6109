"""Carries one TCP connection to a port of an instance.

Binary frames are its bytes, both ways. The console also sends text frames of JSON:
    {"event": "opened" | "closed" | "failed", "detail": TEXT}
"""

import asyncio
import json
from contextlib import closing, suppress

from channels.db import database_sync_to_async

from accounts import audit
from jobs.lifecycle.ports.connections import READ_BYTES, connect
from jobs.lifecycle.ports.endpoints import Endpoint, Unavailable, find_endpoint
from jobs.planning.kinds.base import LAST_PORT
from jobs.web.ports import use
from jobs.web.sockets.entering import EnteringSocket
from jobs.web.sockets.terminal import CLOSE_BAD_FRAME


class PortForwardSocket(EnteringSocket):
    writer: asyncio.StreamWriter | None = None

    async def allowed(self) -> bool:
        return 0 < self.route["port"] <= LAST_PORT and await super().allowed()

    async def on_open(self) -> None:
        self.settled = asyncio.Event()
        self.session = asyncio.create_task(self.run())

    async def on_close(self) -> None:
        self.session.cancel()
        await asyncio.wait([self.session])
        self.settled.set()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if bytes_data is None:
            await self.close(CLOSE_BAD_FRAME)
            return
        await self.settled.wait()
        if self.writer and not self.writer.is_closing():
            with suppress(OSError):  # The reading side reports the end.
                self.writer.write(bytes_data)
                await self.writer.drain()
            await use.note(self.endpoint.kind, self.endpoint.target)

    @database_sync_to_async
    def enter(self) -> Endpoint:
        endpoint = find_endpoint(self.job, self.route["rank"], self.route["port"])
        detail = f"{endpoint.port} ({self.route['rank']})"
        audit.record(self.user, "job.open_port", self.job, self.job.workspace, detail)
        return endpoint

    async def run(self) -> None:
        try:
            await self.relay()
        except Unavailable as problem:
            await self.tell("failed", str(problem))
        else:
            await self.tell("closed")
        finally:
            self.settled.set()
        await self.close()

    async def relay(self) -> None:
        self.endpoint = await self.enter()
        connection = await connect(self.endpoint)
        reader, self.writer = await asyncio.open_connection(sock=connection.socket)
        with closing(self.writer), suppress(OSError):
            self.settled.set()
            await self.tell("opened")
            while data := await reader.read(READ_BYTES):
                await self.send(bytes_data=data)
        if connection.problem:
            raise connection.problem

    async def tell(self, event: str, detail: str = "") -> None:
        await self.send(json.dumps({"event": event, "detail": detail}))
