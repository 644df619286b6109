"""429s and long lists, from loopback servers. Pauses are noted, and take no time."""

import asyncio
import json
import threading
import time
from contextlib import aclosing
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from channels.db import database_sync_to_async as in_thread

from pools import monitor
from pools.kube import AsyncKubeClient, KubeClient, Refused, Throttled
from pools.kubeconfig import read_kubeconfig
from pools.models import Pool
from tests.pools.factories import kubeconfig, make_pool

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "resourceVersion": "7"}}
EXPIRED = 410, {"message": "The provided continue parameter is too old"}


def throttled(seconds):
    return 429, "Too many requests, please try again later.", {"Retry-After": seconds}


def page(*names, more=""):
    return 200, {"items": list(names), "metadata": {"resourceVersion": "5", "continue": more}}


def event(kind, item):
    return 200, json.dumps({"type": kind, "object": item}) + "\n"


@pytest.fixture
def pauses(monkeypatch):
    noted, sleep = [], asyncio.sleep

    async def pause(seconds):
        noted.append(seconds)
        await sleep(0)

    clock = SimpleNamespace(monotonic=lambda: sum(noted), sleep=noted.append)
    for module in ("kube.client", "kube.backoff", "monitor"):
        monkeypatch.setattr(f"pools.{module}.time", clock)
    for module in ("kube.async_client", "monitor"):
        monkeypatch.setattr(f"pools.{module}.asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": pause}))
    monkeypatch.setattr("pools.kube.backoff.JITTER", 0)
    return noted


@pytest.fixture
def scripted(serve):
    """Returns a pool whose server gives these answers in turn, and the queries that it gets."""

    def scripted(*answers):
        left, queries = list(answers), []

        def answer(request):
            queries.append(dict(parse_qsl(urlsplit(request.path).query)))
            return left.pop(0)

        return Pool(kubeconfig=read_kubeconfig(kubeconfig(serve(answer).url)).text), queries

    return scripted


async def test_a_throttled_request_is_sent_again_when_the_server_says(scripted, pauses):
    pool, queries = scripted(*[throttled("2"), throttled("3"), (200, POD)] * 2)
    assert KubeClient(pool).create(POD) == POD
    async with AsyncKubeClient(pool) as cluster:
        assert await cluster.get("v1", "Pod", "p") == POD
    assert pauses == [2, 3, 2, 3]
    assert {query["timeout"] for query in queries} == {"15s"}


@pytest.mark.parametrize(
    ("asked", "pause"),
    [("", 1), ("0", 1), ("-5", 1), ("Wed, 21 Oct 2026 07:28:00 GMT", 1), ("9" * 5000, 60)],
    ids=lambda value: str(value)[:5],
)
def test_an_odd_retry_after_gives_a_bounded_pause(scripted, pauses, asked, pause):
    pool, _queries = scripted(throttled(asked), (200, POD))
    assert KubeClient(pool, timeout=100).get("v1", "Pod", "p") == POD
    assert pauses == [pause]


async def test_no_call_pauses_for_longer_than_its_timeout(scripted, pauses):
    pool, _queries = scripted(*[throttled("2")] * 12)
    with pytest.raises(Throttled, match="too many requests"):
        KubeClient(pool, timeout=5).list("v1", "Pod")
    async with AsyncKubeClient(pool, timeout=5) as cluster:
        log = cluster.follow_log("p", "c")
        for call in (cluster.get("v1", "Pod", "p"), cluster.run("p", "c", ["true"]), anext(log)):
            with pytest.raises(Throttled):
                await call
    assert pauses == [2, 2] * 4


async def test_a_throttled_watch_keeps_its_pages_and_its_place(scripted, pauses):
    in_stream = event("ERROR", {"code": 429, "details": {"retryAfterSeconds": 4}})
    pool, queries = scripted(
        page("a", more="x"), throttled("30"), page("b"), throttled("32"), in_stream, event("ADDED", POD)
    )
    async with AsyncKubeClient(pool) as cluster, aclosing(cluster.watch("v1", "Pod")) as events:
        assert [await anext(events), await anext(events)] == [("SYNC", ["a", "b"]), ("ADDED", POD)]
    assert pauses == [30, 32, 4]
    assert [query.get("resourceVersion") for query in queries[3:]] == ["5"] * 3


def test_a_list_is_read_in_pages_of_which_some_may_be_empty(scripted):
    pool, queries = scripted(page("a", more="x"), page(more="y"), page("b"))
    assert KubeClient(pool).list("v1", "Pod", {"k": "v"}) == ["a", "b"]
    first = {"labelSelector": "k=v", "limit": "500", "timeout": "15s"}
    assert queries == [first, first | {"continue": "x"}, first | {"continue": "y"}]


async def test_a_list_whose_token_has_expired_starts_again_in_one_piece(scripted):
    pool, queries = scripted(*[page("gone", more="x"), EXPIRED, page("a", "b")] * 2)
    assert KubeClient(pool).list("v1", "Pod") == ["a", "b"]
    async with AsyncKubeClient(pool) as cluster, aclosing(cluster.watch("v1", "Pod")) as events:
        assert await anext(events) == ("SYNC", ["a", "b"])
    assert queries[2] == queries[5] == {"timeout": "15s"}


def test_a_server_that_answers_410_to_anything_is_not_asked_for_ever(scripted):
    pool, _queries = scripted(page("a", more="x"), EXPIRED, EXPIRED)
    with pytest.raises(Refused, match="too old"):
        KubeClient(pool).list("v1", "Pod")


@pytest.mark.django_db(transaction=True)
async def test_a_throttled_pool_stays_reachable_for_five_minutes(serve, pauses):
    text = read_kubeconfig(kubeconfig(serve(lambda _: throttled("32")).url)).text
    pool, changed = await in_thread(make_pool)(kubeconfig=text), asyncio.Queue()
    monitoring = asyncio.create_task(monitor.monitor(pool, lambda: changed.put(sum(pauses))))
    after = await changed.get()
    monitoring.cancel()
    await asyncio.wait([monitoring])
    await pool.arefresh_from_db()
    assert 300 <= after < 340
    assert not pool.reachable and "too many requests" in pool.problem


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("stalls", "problem"), [(1, "rejected the credentials"), (9, "did not answer in time")]
)
async def test_a_timeout_is_not_held_against_a_pool_at_once_if_the_watcher_stalled(
    serve, monkeypatch, stalls, problem
):
    monkeypatch.setattr(monitor, "TIMEOUT", 0.5)
    loop, left, over = asyncio.get_running_loop(), [None] * stalls, threading.Event()

    def answer(_request):
        if left:
            left.pop()
            loop.call_soon_threadsafe(time.sleep, 0.6)
            over.wait()
        return 401, ""

    text = read_kubeconfig(kubeconfig(serve(answer).url)).text
    pool, changed = await in_thread(make_pool)(kubeconfig=text), asyncio.Queue()
    monitoring = asyncio.create_task(monitor.monitor(pool, lambda: changed.put(None)))
    await changed.get()
    monitoring.cancel()
    over.set()
    await asyncio.wait([monitoring])
    await pool.arefresh_from_db()
    assert problem in pool.problem
