"""Runs one command in an instance, for a program such as `trainshed exec`. docs/api.md has the protocol.

It is the terminal's, but that the first frame names the command, and output frames begin with their channel.
"""

import json
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from jobs.lifecycle.drivers.shells import AnyShell
from jobs.web.sockets.terminal import CLOSE_BAD_FRAME, TerminalSocket

MAX_START_BYTES = 64 * 1024  # A cluster takes the command in an address.


class Start(BaseModel):
    model_config = ConfigDict(extra="forbid")

    command: list[Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]] = Field([])
    tty: bool = False
    stdin: bool = False


class ExecSocket(TerminalSocket):
    started = False

    async def run(self) -> None:
        while not self.started:
            await self.caught_up.wait()
            self.caught_up.clear()
        await super().run()

    async def control(self, text: str) -> None:
        if self.started:
            await super().control(text)
            return
        try:
            start = Start.model_validate_json(text if len(text.encode()) <= MAX_START_BYTES else "")
        except ValidationError:
            await self.close(CLOSE_BAD_FRAME)
            return
        self.command, self.tty, self.stdin = start.command, start.tty, start.stdin
        self.started = True
        self.caught_up.set()

    def output_of(self, shell: AnyShell) -> AsyncIterator[bytes]:
        return shell.frames()

    async def on_input_taken(self, count: int) -> None:
        await self.send(json.dumps({"event": "read", "bytes": count}))
