import asyncio

import orjson
import pytest
from asgiref.sync import sync_to_async
from channels.testing import WebsocketCommunicator
from django.conf import settings
from django.test import Client

from core.broadcasts import abroadcast
from jobs.logs import broadcast_group
from jobs.web.sockets import logs
from portal.asgi import application
from tests.factories import make_user, make_workspace
from tests.jobs.logs.helpers import make_job, put, writer_of

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def job():
    return make_job(instances=2)


async def open_socket(job, query="", user=None):
    client = Client()
    await sync_to_async(client.force_login)(user or job.owner)
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}"
    headers = [(b"host", b"localhost"), (b"origin", b"http://localhost"), (b"cookie", cookie.encode())]
    socket = WebsocketCommunicator(application, f"/ws/jobs/{job.id}/logs/?{query}", headers)
    socket.accepted, _ = await socket.connect(timeout=60)
    return socket


async def next_page(socket):
    page = orjson.loads(await socket.receive_from(timeout=60))
    return [line["text"] for line in page["lines"]], page["start"], page["stop"]


async def test_a_hint_brings_the_lines_after_the_cursor(job, monkeypatch):
    monkeypatch.setattr(logs, "POLL_SECONDS", 600)
    writer, socket = writer_of(job), await open_socket(job, "rank=1")
    put(writer, "seen before\n", rank=1)
    await socket.send_to("1")
    assert await socket.receive_nothing()

    put(writer, "other\n", rank=0)
    put(writer, "new\n", rank=1)
    await abroadcast(broadcast_group(job.id))
    assert await next_page(socket) == (["new\n"], 1, 3)
    await socket.disconnect()


async def test_a_lost_hint_loses_no_line(job, monkeypatch):
    monkeypatch.setattr(logs, "POLL_SECONDS", 0.01)
    socket = await open_socket(job)
    await socket.send_to("0")
    assert await socket.receive_nothing()
    put(writer_of(job), "unannounced\n")

    assert await next_page(socket) == (["unannounced\n"], 0, 1)
    await socket.disconnect()


async def test_a_slow_reader_gets_one_bounded_page_however_many_hints_come(job):
    writer, socket = writer_of(job), await open_socket(job)
    put(writer, "line\n" * 2000)
    await socket.send_to("0")
    for _ in range(150):
        await abroadcast(broadcast_group(job.id))
        await asyncio.sleep(0)

    assert (await next_page(socket))[1:] == (0, logs.PAGE_LINES)
    assert await socket.receive_nothing()

    put(writer, "line\n" * 10_000)
    await socket.send_to(str(logs.PAGE_LINES))
    assert (await next_page(socket))[1:] == (12_000 - logs.PAGE_LINES, 12_000)
    await socket.disconnect()


@pytest.mark.parametrize(("query", "message"), [("rank=7", "0"), ("", "-1"), ("", "9" * 5000)], ids=range(3))
async def test_a_bad_filter_or_cursor_closes_the_socket(job, query, message):
    socket = await open_socket(job, query)
    await socket.send_to(message)

    assert (await socket.receive_output(60))["code"] == logs.CLOSE_BAD_REQUEST
    await socket.disconnect()


async def test_an_outsider_is_refused(job):
    outsider = await sync_to_async(lambda: make_user("outsider", make_workspace("other")))()

    assert not (await open_socket(job, user=outsider)).accepted
