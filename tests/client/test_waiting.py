"""What the client does when it meets the rate limit."""

import io

import httpx
import pytest

from trainshed import api
from trainshed.credentials import Login
from trainshed.errors import ConsoleUnreachable, TrainshedError

REFUSAL = {"errors": [{"field": "", "message": "The limit is 3 requests a minute."}]}


@pytest.fixture
def slept(monkeypatch):
    seconds = []
    monkeypatch.setattr(api.time, "sleep", seconds.append)
    return seconds


def client_of(answer):
    client = api.Api(Login("http://127.0.0.1", "token"))
    client._http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(answer))
    return client


def test_an_upload_waits_as_long_as_it_is_told_and_is_sent_again_whole(slept):
    waits, whole = ["7", "Fri, 31 Dec 1999 23:59:59 GMT", "86400"], []

    def answer(request):
        whole.append(b"the code" in request.read())
        if waits:
            return httpx.Response(429, headers={"Retry-After": waits.pop(0)}, json=REFUSAL)
        return httpx.Response(201, json={"id": "new"})

    assert client_of(answer).call("POST", "uploads/", files={"file": io.BytesIO(b"the code")}) == {
        "id": "new"
    }
    assert (slept, whole) == ([7, 5, 120], [True] * 4)


def test_the_client_gives_up_in_the_end_and_names_the_limit(slept):
    client = client_of(lambda _request: httpx.Response(429, headers={"Retry-After": "1"}, json=REFUSAL))
    with pytest.raises(TrainshedError, match="3 requests a minute"):
        client.call("GET", "jobs/")
    assert slept == [1] * api.MOST_WAITS


@pytest.mark.parametrize(
    ("body", "ending"), [({"json": REFUSAL}, "a minute."), ({"text": "<p>"}, "Unavailable.")]
)
def test_a_503_keeps_the_consoles_reason(body, ending):
    with pytest.raises(ConsoleUnreachable, match=f"{ending}$"):
        client_of(lambda _request: httpx.Response(503, **body)).call("GET", "jobs/")
