"""Every refusal under the API's address has the API's shape, whoever makes it."""

import pytest
from django.db import OperationalError

from tests.factories import api_client, make_admin
from tests.jobs.web.conftest import client_of
from tests.portal.api.samples import FORGED_CURSORS


@pytest.fixture
def admin(db):
    return make_admin()


def answer(reply):
    [error] = reply.json()["errors"]
    return reply.status_code, error["message"]


@pytest.mark.parametrize(
    "address", ["/api/v1/uploads/?x=%00", "/api/v1/templates/a%00/", "/jobs/new/?pool=%00"]
)
def test_a_nul_in_an_address_is_refused(admin, address):
    reply = client_of(admin).get(address)
    assert (reply.status_code, "holds a NUL" in reply.text) == (400, True)


def test_an_unknown_route_is_json_too(admin):
    assert answer(api_client(admin).get("/api/v1/jobs/not-an-id/")) == (404, "Not found.")


@pytest.mark.parametrize("route", ["tokens", "jobs"], ids=["by number", "by time"])
def test_a_forged_cursor_is_no_fault_of_the_server(admin, route):
    api = api_client(admin)
    replies = [api.get(f"/api/v1/{route}/", {"cursor": cursor}) for cursor in FORGED_CURSORS]
    assert answer(replies[0]) == (404, "Invalid cursor")
    assert {reply.status_code for reply in replies} <= {200, 404}


def test_a_client_may_ask_for_the_type_of_a_download(admin):
    reply = api_client(admin).get("/api/v1/jobs/aaaaaaaaaa/spec/", headers={"Accept": "application/yaml"})
    assert answer(reply) == (404, "Not found.")


@pytest.mark.parametrize(("fault", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_a_failure_says_whether_to_try_again_and_no_more(admin, monkeypatch, fault, status):
    def fail(_view):
        raise fault("internal")

    monkeypatch.setattr("accounts.web.api.views.Me.get_object", fail)
    api = api_client(admin)
    api.raise_request_exception = False
    got, message = answer(api.get("/api/v1/me/"))
    assert (got, "Try again" in message, "internal" in message) == (status, status == 503, False)
