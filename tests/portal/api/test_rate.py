import socket
import subprocess
from contextlib import contextmanager

import pytest
import redis
from django.test import Client

from core.api import rate
from portal.launcher.private_redis import redis_command
from tests.factories import api_client, make_user
from tests.harness.waiting import eventually

ME = "/api/v1/me/"


@contextmanager
def running_redis(path):
    with subprocess.Popen(redis_command(path, path.with_name("log"))) as server:
        try:
            eventually(path.exists)
            yield
        finally:
            server.terminate()


@pytest.fixture
def path(db, settings, tmp_path_factory, monkeypatch):
    """Where Redis is expected. The limit is three requests."""
    path = tmp_path_factory.mktemp("redis") / "socket"
    settings.REDIS_URL, settings.REQUESTS_PER_MINUTE = f"unix://{path}", 3
    monkeypatch.setattr(rate, "TIMEOUT_SECONDS", 30)
    return path


def statuses(client, count, **request):
    return [client.get(ME, **request).status_code for _ in range(count)]


def test_a_users_tokens_share_one_limit_across_web_servers(path, settings):
    user = make_user()
    with running_redis(path):
        assert statuses(api_client(user), 3) == [200] * 3
        settings.REDIS_URL += "?db=0"  # A counter and connections of its own, as another process has.
        refused = api_client(user).get(ME)
        assert statuses(api_client(make_user("other")), 1) == [200]
    wait = int(refused["Retry-After"])
    assert (refused.status_code, 1 <= wait <= 61) == (429, True)
    message = f"The limit is 3 requests a minute. Try again in {wait} s."
    assert refused.json() == {"errors": [{"field": "", "message": message}]}


def test_a_script_does_not_use_up_its_users_pages(path):
    user, browser = make_user(), Client()
    browser.force_login(user)
    with running_redis(path):
        assert statuses(api_client(user), 4) == statuses(browser, 4) == [200, 200, 200, 429]


def test_strangers_are_counted_by_address_and_lock_no_user_out(path):
    guesser = Client(headers={"Authorization": "Bearer tsh_guess"})
    with running_redis(path):
        assert statuses(Client(), 2) + statuses(guesser, 2) == [401, 401, 401, 429]
        assert statuses(Client(), 1, headers={"X-Forwarded-For": "127.0.0.2"}) == [429]
        assert statuses(Client(), 1, REMOTE_ADDR="127.0.0.2") == [401]
        assert statuses(api_client(make_user()), 1) == [200]


def test_the_api_goes_on_while_redis_is_emptied_or_away_and_the_limit_comes_back(path, monkeypatch):
    monkeypatch.setattr(rate, "PAUSE_SECONDS", 0)
    api = api_client(make_user())
    with running_redis(path), redis.Redis(unix_socket_path=str(path)) as server:
        assert statuses(api, 4) == [200, 200, 200, 429]
        server.flushall()
        assert statuses(api, 1) == [200]
    assert statuses(api, 5) == [200] * 5
    with running_redis(path):
        assert statuses(api, 4) == [200, 200, 200, 429]


def test_a_redis_that_hangs_is_waited_for_once(path, monkeypatch, caplog):
    monkeypatch.setattr(rate, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(rate, "PAUSE_SECONDS", 600)
    with socket.create_server(str(path), family=socket.AF_UNIX):
        assert statuses(api_client(make_user()), 5) == [200] * 5
    assert caplog.text.count("while Redis is away") == 1
