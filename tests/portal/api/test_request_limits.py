"""A request at each limit of docs/limits.md, and one past it."""

import json
import subprocess
from contextlib import closing
from urllib.parse import urlencode

import pytest
from channels.testing import HttpCommunicator
from django.core.files.uploadedfile import SimpleUploadedFile
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from core import variables
from jobs.files import archives, uploads
from jobs.planning.spec.values import MAX_TEXT_BYTES
from portal.body_limit import BodyLimit
from tests.factories import api_client, make_admin, make_workspace
from tests.jobs.files.packing import zip_of
from tests.jobs.web.conftest import client_of
from tests.pools.factories import make_pool

KIB, MIB = 1024, 1024**2
FORM = "application/x-www-form-urlencoded"
SPEC = "name: a\nkind: single\ntasks: [{pool: gpu, image: a, command: b}]\n"


@pytest.fixture
def admin(db):
    workspace = make_workspace()
    make_pool("gpu", [workspace])
    return make_admin(workspace=workspace)


def post_json(user, body):
    return api_client(user).patch("/api/v1/workspaces/default/", body, content_type="application/json")


def nested(depth):
    return "[" * depth + "1" + "]" * depth


def set_variables(user, given):
    return post_json(user, json.dumps({"env": given}))


def of_size(size):
    return dict.fromkeys("ABCD", "x" * (60 * KIB - 2)) | {"E": "x" * (size - 240 * KIB - 2)}


def post_form(user, body):
    return client_of(user).post("/account/", body, FORM)


def import_text(user, text):
    return api_client(user).post("/api/v1/jobs/import/", {"text": text})


def import_pod(user, more):
    return import_text(user, f"kind: Pod\nspec: {{containers: [{{image: a, command: [b]}}]}}\nx: {more}")


LIMITS = {
    "JSON": (2560 * KIB, "2560 KiB", lambda user, n: post_json(user, "{}".ljust(n))),
    "JSON nesting": (64, "64 deep", lambda user, n: post_json(user, f'{{"x": {nested(n - 2)}}}')),
    "form": (2560 * KIB, "2560 KiB", lambda user, n: post_form(user, "x=".ljust(n, "x"))),
    "form fields": (10_000, "10000 fields", lambda user, n: post_form(user, urlencode([("x", 1)] * n))),
    "page": (500, "500", lambda user, n: api_client(user).get(f"/api/v1/jobs/?limit={n}")),
    "variables": (500, "500", lambda user, n: set_variables(user, {f"V{each}": "" for each in range(n)})),
    "one variable": (64 * KIB, "64 KiB", lambda user, n: set_variables(user, {"A": "x" * n})),
    "all variables": (256 * KIB, "256 KiB", lambda user, n: set_variables(user, of_size(n))),
    "import": (MIB, "1024 KiB", lambda user, n: import_text(user, SPEC.ljust(n, "#"))),
    "import nesting": (40, "40 deep", lambda user, n: import_pod(user, nested(n - 1))),
    "import values": (
        100_000,
        "100000 values",
        lambda user, n: import_pod(user, f"[&a 1{',*a' * (n - 16)}]"),
    ),
}


@pytest.mark.parametrize(("limit", "words", "send"), LIMITS.values(), ids=LIMITS)
def test_a_request_is_taken_at_a_limit_and_refused_by_name_past_it(admin, limit, words, send):
    taken = send(admin, limit)
    assert taken.status_code < 400, taken.text
    refused = send(admin, limit + 1)
    assert refused.status_code in (400, 413)
    assert words in refused.text


@pytest.mark.parametrize(
    ("module", "name", "limit", "words", "upload"),
    [
        (uploads, "MAX_UPLOAD_BYTES", MIB, "larger than 1 MiB", lambda n: ("a.bin", bytes(n))),
        (
            archives,
            "MAX_UNPACKED_BYTES",
            MIB,
            "more than 1 MiB",
            lambda n: ("a.zip", zip_of({"a": bytes(n)})),
        ),
        (archives, "MAX_ENTRIES", 3, "3 files", lambda n: ("a.zip", zip_of(dict.fromkeys("abcd"[:n], b"")))),
    ],
    ids=["sent", "unpacked", "entries"],
)
def test_an_upload_is_taken_at_a_limit_and_refused_past_it(
    admin, monkeypatch, module, name, limit, words, upload
):
    def send(size):
        file = SimpleUploadedFile(*upload(size))
        return api_client(admin).post("/api/v1/uploads/", {"file": file}, format="multipart")

    monkeypatch.setattr(module, name, limit)  # The real sizes would take a minute.
    assert send(limit).status_code == 201
    assert words in send(limit + 1).json()["errors"][0]["message"]


@pytest.mark.parametrize(("path", "limit"), [("/login/", 16 * MIB), ("/api/v1/uploads/", 260 * MIB)])
async def test_a_body_is_refused_by_its_announced_size_before_it_is_read(path, limit):
    async def accept(_scope, _receive, send):
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b""})

    async def status(size):
        headers = [(b"content-length", b"%d" % size)]
        reply = await HttpCommunicator(BodyLimit(accept), "POST", path, headers=headers).get_response(60)
        return reply["status"]

    assert (await status(limit), await status(limit + 1)) == (200, 413)


def test_a_socket_closes_on_a_message_of_more_than_a_mebibyte(console):
    with closing(console.session()) as session:
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in session.cookies.items())}
    address = f"{console.url.replace('http', 'ws')}/ws/jobs/"
    with connect(
        address, origin=console.url, additional_headers=cookie, proxy=None, open_timeout=60
    ) as socket:
        socket.send("x" * MIB)
        assert socket.ping().wait(60)
        with pytest.raises(ConnectionClosedError, match="1009"):
            socket.send("x" * (MIB + 1))
            list(socket)


def test_linux_starts_a_command_with_the_largest_variables_that_can_be_set():
    """A profile's two sets, a pool's two, a workspace's two and the job's."""
    count = 7 * variables.MAX_SET_BYTES // variables.MAX_VALUE_BYTES
    env = {f"V{number}": "x" * variables.MAX_VALUE_BYTES for number in range(count)}
    command = "echo ${#V0} #".ljust(MAX_TEXT_BYTES, "x")
    assert subprocess.check_output(["/bin/sh", "-c", command], env=env) == b"65536\n"
