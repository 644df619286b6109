"""Carries a terminal between the browser and a shell.

Binary frames are keys one way and output the other. Text frames are JSON:
    from the browser   {"size": [COLUMNS, ROWS]}, {"shown": BYTES}, {"eof": true}
    to the browser     {"event": "opened" | "exited" | "gone" | "broken" | "overflow", "detail": TEXT}
"""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from typing import Annotated

from channels.db import database_sync_to_async
from pydantic import BaseModel, Field, ValidationError

from accounts import audit
from jobs.lifecycle.drivers import driver_of
from jobs.lifecycle.drivers.shells import AnyShell
from jobs.lifecycle.drivers.target import Target, find_target
from jobs.models import Instance
from jobs.web.ports import use
from jobs.web.sockets.entering import EnteringSocket
from pools.kube import ClusterError

# A browser takes frames faster than it draws them. With little on the way, Ctrl-C also acts at once.
MAX_UNSHOWN_BYTES = 256 * 1024
MAX_UNREAD_BYTES = 1024 * 1024
WRITE_BYTES = 128 * 1024
CLOSE_BAD_FRAME = 4400

Cells = Annotated[int, Field(ge=1, le=2000)]


class Control(BaseModel):
    size: tuple[Cells, Cells] | None = None
    shown: int = Field(0, ge=0)
    eof: bool = False


class TerminalSocket(EnteringSocket):
    target: Target | None = None
    shell: AnyShell | None = None
    size: tuple[int, int] | None = None
    command: Sequence[str] = ()
    tty, stdin = True, False
    unshown = 0
    ended = input_ended = False

    def broadcast_groups(self) -> list[str]:
        return [f"job.{self.job.pk}"]

    async def on_open(self) -> None:
        self.unread = bytearray()
        self.typed, self.caught_up = asyncio.Event(), asyncio.Event()
        self.session = asyncio.create_task(self.run())

    async def on_change(self) -> None:
        if (
            self.target
            and not await Instance.objects.filter(pk=self.target.instance.pk, alive=True).aexists()
        ):
            await self.on_close()
            await self.end("gone")

    async def on_close(self) -> None:
        if not self.ended and not self.session.cancelling():  # Otherwise it is hanging up already.
            self.session.cancel()
        await asyncio.wait([self.session])

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if text_data is not None:
            await self.control(text_data)
        elif len(self.unread) + len(bytes_data or b"") > MAX_UNREAD_BYTES:
            # Going on without a piece of the input could run a command that nobody typed.
            await self.on_close()
            await self.end("overflow")
        else:
            self.unread += bytes_data or b""
            self.typed.set()

    async def control(self, text: str) -> None:
        try:
            control = Control.model_validate_json(text)
        except ValidationError:
            await self.close(CLOSE_BAD_FRAME)
            return
        self.unshown = max(0, self.unshown - control.shown)
        self.caught_up.set()
        if control.eof:
            self.input_ended = True
            self.typed.set()
        if control.size:
            self.size = control.size
            if self.shell and self.tty:
                await self.shell.resize(*self.size)

    @database_sync_to_async
    def enter(self) -> Target | None:
        target = find_target(self.job, self.route["rank"], self.command, self.tty, self.stdin)
        if target:
            detail = f"{target.instance.name} ({target.pool.name})"
            audit.record(self.user, "job.enter", self.job, self.job.workspace, detail)
        return target

    async def run(self) -> None:
        self.target = await self.enter()
        if not self.target:
            await self.end("gone")
            return
        try:
            async with driver_of(self.target.pool).open_shell(self.target) as shell:
                await self.relay(shell)
                await self.end(
                    *(("broken", "") if shell.exit_code is None else ("exited", str(shell.exit_code)))
                )
        except ClusterError as problem:
            await self.end("broken", str(problem))

    async def relay(self, shell: AnyShell) -> None:
        self.shell = shell
        typing = asyncio.create_task(self.pass_keys(shell))
        try:
            if self.size and self.tty:
                await shell.resize(*self.size)
            await self.send(json.dumps({"event": "opened"}))
            async for output in self.output_of(shell):
                self.unshown += len(output)
                await self.send(bytes_data=output)
                while self.unshown > MAX_UNSHOWN_BYTES:
                    self.caught_up.clear()
                    await self.caught_up.wait()
        finally:
            self.shell = None
            typing.cancel()
            await asyncio.wait([typing])

    async def pass_keys(self, shell: AnyShell) -> None:
        """Pass typed keys to the shell.

        This is a task of its own, so that a program that reads nothing holds up no other frame.
        """
        while await self.typed.wait():
            self.typed.clear()
            while keys := bytes(self.unread[:WRITE_BYTES]):
                if self.tty or self.stdin:
                    await shell.write(keys)
                del self.unread[: len(keys)]
                await self.on_input_taken(len(keys))
                assert self.target
                await use.note(self.job.kind, self.target)
            if self.input_ended and self.stdin and not self.tty:
                await shell.end_input()
                return

    def output_of(self, shell: AnyShell) -> AsyncIterator[bytes]:
        return aiter(shell)

    async def on_input_taken(self, count: int) -> None:
        """Handle room for so many more bytes of input."""

    async def end(self, event: str, detail: str = "") -> None:
        if not self.ended:
            self.ended = True
            await self.send(json.dumps({"event": event, "detail": detail}))
            await self.close()
