"""Every page, API route and socket, taken from the URL configuration, as each kind of person."""

import re
import socket
from dataclasses import dataclass

import pytest
from asgiref.sync import async_to_sync
from channels.testing import WebsocketCommunicator
from django.db import connection, transaction
from django.test import Client

from accounts.models import Role
from portal import routing, urls
from portal.asgi import application
from tests.factories import make_admin, make_user
from tests.portal.access import world
from tests.portal.access.world import JOB_ID, NAME, NUMBER, PRIVATE, SECRET, SPEC, SWEEP_ID

ROUTES = list(world.routes(urls.urlpatterns))
SOCKETS = [route for route in world.routes(routing.websocket_urlpatterns) if route.url != "/"]
PUBLIC = {"/login/", "/language/", "/healthz", "/readyz", "/metrics", "/health-banner/"}
# What anyone may change: their own account.
OWN = re.compile(r"/account/|/logout/|/api/v1/git-tokens/")
OF_THE_JOB = f"{JOB_ID}|{SWEEP_ID}|^/jobs/(stop|delete)/"
REFUSED = (403, 404, 405)

# Requests also name the team's objects in their queries and bodies.
NAMES = {"workspace": NAME, "pool": NAME, "federation": NAME, "owner": NAME, "user": NAME}
REPORTS = [{"group_by": "workspace,member,pool"}, {"workspace": NAME}, {"member": NAME}, {"pool": NAME}]
QUERIES = {
    "/jobs/new/": [
        {"clone": JOB_ID},
        {"continue": JOB_ID},
        {"after": JOB_ID},
        {"like": JOB_ID},
        {"sweep": SWEEP_ID},
        {"template": NUMBER},
        NAMES,
    ],
    "/jobs/compare/": [{"job": JOB_ID}],
    "/api/v1/jobs/compare/": [{"job": JOB_ID}, {"sweep": SWEEP_ID}],
    "/jobs/tensorboard/": [{"job": JOB_ID}],
    "/pools/-/browse/": [NAMES],
    "/jobs/": [{}, NAMES, {"sweep": SWEEP_ID}],
    "/api/v1/jobs/": [{}, NAMES, {"sweep": SWEEP_ID}, {"called": JOB_ID[:4]}],
    "/audit/": [{}, NAMES],
    "/usage/": REPORTS,
    "/api/v1/usage/": [*REPORTS, REPORTS[0] | {"format": "csv"}],
}
FORM = NAMES | {
    "name": "new",
    "username": NAME,
    "role": Role.ADMIN,
    "priority": 0,
    "description": "changed",
    "job": JOB_ID,
}
JSON = FORM | {
    "role": "admin",
    "spec": SPEC | {"name": "new"},
    "pools": [NAME],
    "labels": ["new"],
    "parameters": {"A": [1]},
}


@dataclass
class Outcome:
    method: str
    route: world.Route
    status: int
    location: str
    text: str
    writes: list[str]

    def __repr__(self):
        return f"{self.method.upper()} {self.route.url} -> {self.status} {self.writes or ''}"


@pytest.fixture
def server():
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{never_listening.getsockname()[1]}"


@pytest.fixture
def workspace(db, server):
    return world.build(server)


def signed_in(user):
    client = Client()
    if user:
        client.force_login(user)
    return client


def variations(route, method):
    if method == "get":
        return [{"data": query} for query in QUERIES.get(route.url, [{"path": "model.pt"}])]
    if route.url.startswith("/api/"):
        bodies = [JSON] if route.names_an_object else [JSON, SPEC]
        return [{"data": body, "content_type": "application/json"} for body in bodies]
    return [{"data": FORM}]


def visit(client, route, method, request):
    """One request, whose writes are recorded and then undone."""
    writes, cookies = [], client.cookies.output(attrs=[], header="", sep=";")

    def record(execute, sql, *arguments):
        if table := re.match(r'(?:INSERT|UPDATE|DELETE)[A-Z ]* "(?!django_session)(\w+)', sql):
            writes.append(table[1])
        return execute(sql, *arguments)

    with transaction.atomic(), connection.execute_wrapper(record):
        response = getattr(client, method)(route.url, **request)
        text = b"".join(response).decode(errors="replace")
        transaction.set_rollback(True)
    client.cookies.load(cookies)
    return Outcome(method, route, response.status_code, response.get("Location", ""), text, writes)


def tour(user, routes=ROUTES):
    client = signed_in(user)
    return [
        visit(client, route, method, request)
        for route in routes
        for method in route.methods
        for request in variations(route, method)
    ]


def changes(outcomes):
    """Requests that wrote, or that were not refused although they ask to change something of the team's."""
    asked = [each for each in outcomes if not OWN.match(each.route.url) or each.route.names_an_object]
    return [
        each
        for each in asked
        if each.writes or (each.method != "get" and each.route.names_an_object and each.status not in REFUSED)
    ]


def test_a_site_admin_reaches_every_object_and_still_reads_no_secret(workspace):
    """Without this, a 404 for the others could just mean that the object is not there."""
    outcomes = tour(make_admin(), [route for route in ROUTES if "tokens/" not in route.url])
    outcomes += tour(workspace.members.get(), [route for route in ROUTES if "tokens/" in route.url])
    assert [each for each in outcomes if each.route.names_an_object and each.status in (403, 404)] == []
    assert [each for each in outcomes if SECRET in each.text] == []
    assert {"/", f"/api/v1/jobs/{JOB_ID}/logs/"} < {
        each.route.url for each in outcomes if PRIVATE in each.text
    }
    assert {"/api/v1/jobs/", f"/jobs/{JOB_ID}/stop/"} < {each.route.url for each in outcomes if each.writes}


def test_someone_who_is_not_signed_in_gets_only_the_sign_in_page(workspace):
    outcomes = tour(None)
    assert [each for each in outcomes if PRIVATE in each.text] == []
    outcomes = [each for each in outcomes if each.route.url not in PUBLIC]
    assert [each for each in outcomes if each.status != 401 and not each.location.startswith("/login/")] == []


def test_an_outsider_reads_and_changes_nothing(workspace, server):
    outcomes = tour(world.make_outsider(server))
    assert [each for each in outcomes if each.route.names_an_object and each.status not in REFUSED] == []
    # A reply may repeat the spec that was sent to it.
    assert [each for each in outcomes if each.method == "get" and PRIVATE in each.text] == []
    assert changes(outcomes) == []


def test_only_a_team_and_site_admins_find_the_team_in_the_usage_report(workspace, server):
    routes = [route for route in ROUTES if route.url in ("/usage/", "/api/v1/usage/")]

    def finds(user):
        reads = [each for each in tour(user, routes) if each.method == "get" and each.status == 200]
        return {re.search(rf'[>",]{NAME}[<",]', each.text) is not None for each in reads}

    assert finds(make_admin()) == finds(make_user("viewer", workspace, Role.VIEWER)) == {True}
    assert finds(world.make_outsider(server)) == {False}


def test_a_viewer_changes_nothing_and_reads_no_secret(workspace):
    outcomes = tour(make_user("viewer", workspace, Role.VIEWER))
    # A page that only shows something answers a POST as it does a GET.
    shown = {each.route.url for each in outcomes if each.method == "get" and each.status == 200}
    assert [
        each for each in changes(outcomes) if each.writes or each.route.url not in shown or each.status != 200
    ] == []
    assert [each for each in outcomes if SECRET in each.text] == []
    assert f"/jobs/{JOB_ID}/" in shown


def test_a_member_changes_nothing_of_a_teammates_job(workspace):
    outcomes = tour(
        make_user("teammate", workspace), [route for route in ROUTES if re.search(OF_THE_JOB, route.url)]
    )
    assert {each.route.url for each in outcomes if each.writes} <= {f"/jobs/{JOB_ID}/template/"}
    assert [each for each in outcomes if SECRET in each.text] == []


def open_sockets(user, origin="http://localhost"):
    cookies = signed_in(user).cookies.output(attrs=[], header="", sep=";")
    headers = [(b"cookie", cookies.encode()), (b"host", b"localhost"), (b"origin", origin.encode())]

    async def opens(url):
        communicator = WebsocketCommunicator(application, url, headers)
        accepted, _detail = await communicator.connect(timeout=60)
        await communicator.disconnect(timeout=60)
        return accepted

    return {route.url for route in SOCKETS if async_to_sync(opens)(route.url)}


@pytest.mark.django_db(transaction=True)
def test_sockets_follow_the_same_rule_as_pages(workspace, server):
    owner, everything = workspace.members.get(), {route.url for route in SOCKETS}
    assert open_sockets(owner) == everything
    assert open_sockets(owner, origin="http://localhost:8888") == open_sockets(None) == set()
    assert open_sockets(world.make_outsider(server)) == {
        route.url for route in SOCKETS if not route.names_an_object
    }
    shells = {url for url in everything if any(word in url for word in ("terminal", "exec", "port-forward"))}
    assert open_sockets(make_user("viewer", workspace, Role.VIEWER)) == everything - shells
    assert open_sockets(make_user("teammate", workspace)) == everything - shells
