import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Self
from urllib.parse import quote, urlsplit

import httpx

from portal.cli.client import credentials
from portal.cli.client.output import Failure, tell

ENDED = ("succeeded", "failed", "stopped")
RETRY_DELAYS = (0.5, 2)
RATE_LIMIT_WAITS = 10
LONGEST_WAIT_SECONDS = 120


class ConsoleUnreachable(Failure):
    """The request may or may not have arrived, and may work later."""


def job_path(job_id: str) -> str:
    """Take an ID, or the address of the job's page."""
    job_id = job_id.strip().partition("/jobs/")[2].split("/")[0] or job_id.strip()
    if not job_id.isalnum():
        raise Failure(f"{job_id!r} is not a job ID. `trainshed list` shows them.")
    return f"jobs/{quote(job_id.lower())}/"


class Api:
    def __init__(self, login: credentials.Login) -> None:
        self.url = login.url
        self._http = httpx.Client(
            base_url=f"{login.url}/api/v1/",
            headers={"Authorization": f"Bearer {login.token}"},
            timeout=httpx.Timeout(120, connect=10),
            # A proxy cannot reach this machine's loopback.
            trust_env=urlsplit(login.url).hostname not in ("localhost", "127.0.0.1", "::1"),
        )

    @classmethod
    def logged_in(cls) -> Self:
        return cls(credentials.load())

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

    def rows(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        page = self.call("GET", path, params={name: value for name, value in query.items() if value})
        yield from page["results"]
        while page["next"]:
            # Only its query: behind a proxy, the console may not know its own address.
            page = self.call("GET", f"{path}?{urlsplit(page['next']).query}")
            yield from page["results"]

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request, and wait out the rate limit.

        A request that it refused has done nothing, so any may be repeated.
        """
        for waits_left in range(RATE_LIMIT_WAITS, -1, -1):
            response = self._http.send(self._http.build_request(method, path, **options), stream=True)
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS or not waits_left:
                break
            response.close()
            asked = response.headers.get("Retry-After", "")  # A proxy may give a date, or nothing.
            seconds = min(int(asked), LONGEST_WAIT_SECONDS) if asked.isdecimal() else 5
            tell(f"Too many requests. Waiting {seconds} s.")
            time.sleep(seconds)
        return response

    def _call_once(self, method: str, path: str, **options: Any) -> Any:
        with self.stream(method, path, **options) as response:
            try:
                return response.json() if response.read() else None
            except ValueError:
                raise Failure(f"{self.url} does not answer like a Trainshed console.") from None

    def _refusal(self, response: httpx.Response) -> Failure:
        answer = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        if response.status_code in (502, 503, 504):
            return ConsoleUnreachable(f"{answer}.")
        if response.status_code == 401:
            return Failure(f"{self.url} refused the token. Make a new one, and run `trainshed login`.")
        if response.has_redirect_location:
            return Failure(f"{answer}, pointing to {response.headers['location']}. Log in to that address.")
        try:
            errors = response.json()["errors"]
        except (ValueError, KeyError, TypeError):
            return Failure(f"{answer}.")
        if response.status_code == 404:
            return Failure(
                f"{response.url.path.removeprefix('/api/v1/')} does not exist, or is not yours to see."
            )
        return Failure(errors=errors)
