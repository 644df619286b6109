"""Requests to the REST API, with retries."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx

from trainshed.credentials import Login
from trainshed.errors import ConsoleUnreachable, NotFound, TrainshedError

logger = logging.getLogger(__name__)

RETRY_DELAYS = (0.5, 2)
MOST_WAITS = 10
LONGEST_WAIT_SECONDS = 120
PATIENCE_SECONDS = 600
Result = TypeVar("Result")


def patiently(request: Callable[[], Result]) -> Result:
    """Repeat a request for as long as a console may take to come back."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    is_first = True
    while True:
        try:
            return request()
        except ConsoleUnreachable as error:
            if time.monotonic() > deadline:
                raise
            if is_first:
                logger.warning("%s Still trying.", error)
            is_first = False
            time.sleep(1)


class Api:
    def __init__(self, login: Login) -> None:
        self.url, self.headers = login.url, {"Authorization": f"Bearer {login.token}"}
        # A proxy cannot reach this machine's loopback.
        self.may_use_proxy = urlsplit(login.url).hostname not in ("localhost", "127.0.0.1", "::1")
        self._http = httpx.Client(
            base_url=f"{login.url}/api/v1/",
            headers=self.headers,
            timeout=httpx.Timeout(120, connect=10),
            trust_env=self.may_use_proxy,
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with closing(self._send(method, path, **options)) as response:
                if not response.is_success:
                    response.read()
                    raise self._refusal(response)
                yield response
        except httpx.TransportError as error:
            raise ConsoleUnreachable(f"Cannot reach {self.url}: {error or type(error).__name__}") from error

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Call the API, and try again when the console cannot be reached.

        So every call must be safe to repeat.
        """
        for delay in RETRY_DELAYS:
            try:
                return self._call_once(method, path, **options)
            except ConsoleUnreachable:
                time.sleep(delay)
        return self._call_once(method, path, **options)

    def rows(self, path: str, /, **query: Any) -> Iterator[dict[str, Any]]:
        page = self.call("GET", path, params={name: value for name, value in query.items() if value})
        yield from page["results"]
        while page["next"]:
            # Only its query: behind a proxy, the console may not know its own address.
            page = self.call("GET", f"{path}?{urlsplit(page['next']).query}")
            yield from page["results"]

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request, and wait out the rate limit, or a volume that is still being opened.

        A request that was refused so has done nothing, so any may be repeated.
        """
        for waits_left in range(MOST_WAITS, -1, -1):
            response = self._http.send(self._http.build_request(method, path, **options), stream=True)
            asked = response.headers.get("Retry-After", "")  # A proxy may give a date, or nothing.
            is_too_many = response.status_code == httpx.codes.TOO_MANY_REQUESTS
            if (
                not (is_too_many or (response.status_code == httpx.codes.CONFLICT and asked))
                or not waits_left
            ):
                break
            response.close()
            seconds = min(int(asked), LONGEST_WAIT_SECONDS) if asked.isdecimal() else 5
            logger.warning(
                "%s Waiting %d s.", "Too many requests." if is_too_many else "Not ready yet.", seconds
            )
            time.sleep(seconds)
        return response

    def _call_once(self, method: str, path: str, **options: Any) -> Any:
        with self.stream(method, path, **options) as response:
            try:
                return response.json() if response.read() else None
            except ValueError:
                raise TrainshedError(f"{self.url} does not answer like a Trainshed console.") from None

    def _refusal(self, response: httpx.Response) -> TrainshedError:
        answer = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        if response.status_code in (502, 503, 504):
            with suppress(ValueError, LookupError, TypeError):  # A proxy's reply gives no reason.
                return ConsoleUnreachable(f"{answer}. {response.json()['errors'][0]['message']}")
            return ConsoleUnreachable(f"{answer}.")
        if response.status_code == 401:
            return TrainshedError(f"{self.url} refused the token. Make a new one, and run `trainshed login`.")
        if response.has_redirect_location:
            return TrainshedError(
                f"{answer}, pointing to {response.headers['location']}. Log in to that address."
            )
        try:
            errors = response.json()["errors"]
        except (ValueError, KeyError, TypeError):
            return TrainshedError(f"{answer}.")
        if response.status_code == 404:
            return NotFound(
                f"{response.url.path.removeprefix('/api/v1/')} does not exist, or is not yours to see."
            )
        return TrainshedError(errors=errors)
