"""When to repeat a request that got 429. The server has not acted on it, so any method is safe."""

import random
import time

from pools.kube.errors import Throttled

JITTER = 0.2  # Requests that were refused together should not all come back together.


class Backoff:
    """The pauses of one request, which may last `seconds` in all."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def pause_after(self, error: Throttled) -> float:
        """Return the seconds to wait, or raise the error if the wait would end after the deadline."""
        pause = error.retry_after * random.uniform(1, 1 + JITTER)
        if time.monotonic() + pause > self.deadline:
            raise error
        return pause
