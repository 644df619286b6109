"""Tells a timeout that the other side caused from one that this process did."""

import asyncio
from typing import Self

TICK_SECONDS = 0.1


class LoopLag:
    """Adds up how late the event loop runs within a `with` block, as when it is frozen or overloaded."""

    def __enter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self.seconds = 0.0
        self._schedule()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._timer.cancel()

    def _schedule(self) -> None:
        self._timer = self._loop.call_later(TICK_SECONDS, self._tick, self._loop.time() + TICK_SECONDS)

    def _tick(self, due: float) -> None:
        self.seconds += self._loop.time() - due
        self._schedule()
