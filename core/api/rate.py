"""The API's request rate. It is counted in Redis, so that it holds across web servers."""

import logging
import math
import time
from functools import cache

from django.conf import settings
from django.utils.translation import gettext as _
from limits import RateLimitItemPerMinute
from limits.storage import RedisStorage
from limits.strategies import FixedWindowRateLimiter
from redis import RedisError
from rest_framework import status
from rest_framework.exceptions import APIException

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 0.5
PAUSE_SECONDS = 5


class TooFast(APIException):
    status_code = status.HTTP_429_TOO_MANY_REQUESTS

    def __init__(self, wait: int) -> None:
        message = _("The limit is %(limit)d requests a minute. Try again in %(seconds)d s.")
        super().__init__(message % {"limit": settings.REQUESTS_PER_MINUTE, "seconds": wait})
        self.wait = wait  # DRF sends it as Retry-After.


class Counter:
    def __init__(self, redis_url: str) -> None:
        timeouts = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
        self.windows = FixedWindowRateLimiter(RedisStorage(redis_url, **timeouts))  # type: ignore[arg-type]
        self.paused_until = 0.0

    def count(self, caller: str) -> None:
        """Count a request, and raise if it is one too many.

        Without Redis there is no limit, and the pause spares most requests the wait for it.
        """
        if time.monotonic() < self.paused_until:
            return
        limit = RateLimitItemPerMinute(settings.REQUESTS_PER_MINUTE)
        try:
            if not self.windows.hit(limit, caller):
                reset = self.windows.get_window_stats(limit, caller).reset_time
                raise TooFast(math.ceil(reset - time.time()) + 1)  # Redis rounds what is left.
        except RedisError as error:
            self.paused_until = time.monotonic() + PAUSE_SECONDS
            logger.warning("Requests are not counted while Redis is away: %s", error)


_counter = cache(Counter)


def count_request(caller: str) -> None:
    _counter(settings.REDIS_URL).count(caller)
