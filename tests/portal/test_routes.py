"""The routes that belong to no app: health, the API's description, and the sockets' Origin check."""

import io
from contextlib import closing

import pytest
import yaml
from django.core.management import call_command
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from jobs.models import health
from portal.origin import is_own_origin


@pytest.mark.parametrize(
    ("origin", "host", "allowed"),
    [
        ("http://127.0.0.1:8000", "127.0.0.1:8000", True),
        ("http://localhost:9000", "localhost:9000", True),  # Through an SSH tunnel.
        ("http://localhost:8888", "localhost:9000", False),
        ("http://other.example", "127.0.0.1:8000", False),
        ("http://rebound.example:8000", "rebound.example:8000", False),
        ("null", "127.0.0.1:8000", False),
        ("", "127.0.0.1:8000", False),
    ],
)
def test_only_the_consoles_own_pages_may_open_a_socket(origin, host, allowed):
    assert is_own_origin(origin, host) is allowed


def test_a_signed_in_socket_from_another_origin_or_to_no_route_is_refused(console):
    with closing(console.session()) as session:
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in session.cookies.items())}

    def open_socket(path, origin):
        address = console.url.replace("http", "ws") + path
        with connect(address, origin=origin, additional_headers=cookie, proxy=None, open_timeout=60):
            pass

    open_socket("/ws/jobs/", console.url)
    for path, origin in [("/ws/jobs/", "http://127.0.0.1:1"), ("/ws/jobs/", None), ("/ws/no/", console.url)]:
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(path, origin)


def test_healthz_names_what_is_missing(db, client, settings, console):
    def answer():
        response = client.get("/healthz")
        return response.status_code, response.content.decode().strip()

    assert answer() == (503, "Redis does not answer.")
    settings.REDIS_URL = console.redis_url
    health.beat(health.WATCHER)
    assert answer() == (503, "The worker or the watcher is not running.")
    health.beat(health.WORKER)
    assert answer() == (200, "ok")


def test_the_schema_is_valid_and_describes_the_public_routes(db):
    text = io.StringIO()
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=text)
    paths = yaml.safe_load(text.getvalue())["paths"]
    for path in ("pools/", "federations/", "jobs/", "jobs/check/", "jobs/import/", "jobs/{job_id}/stop/"):
        assert "post" in paths[f"/api/v1/{path}"]
    for path in ("jobs/", "jobs/{job_id}/", "jobs/{job_id}/logs/"):
        assert "get" in paths[f"/api/v1/{path}"]


def test_the_api_page_runs_a_request_without_another_host(page):
    page.goto("/api/v1/docs/")
    check = page.locator(".opblock-post", has=page.locator('[data-path="/api/v1/jobs/check/"]'))
    check.locator(".opblock-summary-control").click()
    check.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/jobs/check/") as reply:
        check.get_by_role("button", name="Execute").click()
    assert reply.value.json()["errors"][0]["field"] == "tasks.0.pool"
