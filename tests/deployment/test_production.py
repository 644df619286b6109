import json
import secrets
import subprocess
from datetime import timedelta

import httpx
import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from jobs.models import Heartbeat, health
from jobs.models.lease import Lease
from portal.production import unsafe_settings
from tests.factories import make_user
from tests.harness.console import ROOT, TRAINSHED, clean_environment
from tests.pools.factories import make_pool

SAFE = {
    "TRAINSHED_PRODUCTION": "true",
    "TRAINSHED_PUBLIC_URL": "https://trainshed.example.com",
    "TRAINSHED_SECRET_KEY": secrets.token_hex(32),
    "TRAINSHED_ENCRYPTION_KEYS": "+/" * 21 + "A=",  # The letters that openssl and Helm may print.
    "DATABASE_URL": "postgres://%2Fnowhere/trainshed",
    "REDIS_URL": "unix:///nowhere/redis.sock",
}


def trainshed(folder, env, *arguments):
    env = clean_environment() | env | {"TRAINSHED_DATA_DIR": str(folder)}
    return subprocess.run([*TRAINSHED, *arguments], env=env, cwd=ROOT, capture_output=True, text=True)


def test_hsts_binds_the_consoles_own_host_only(tmp_path):
    code = """
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware
from django.test import RequestFactory
reply = SecurityMiddleware(lambda request: HttpResponse())(RequestFactory().get("/", secure=True))
print(reply["Strict-Transport-Security"])"""
    result = trainshed(tmp_path, SAFE, "manage", "shell", "--no-imports", "--command", code)
    assert result.stdout == "max-age=31536000\n", result.stderr


def test_safe_settings_pass_djangos_deployment_check_and_log_json(tmp_path):
    code = """
import logging
from django.core.management import call_command
call_command("check", deploy=True, fail_level="WARNING")
logging.getLogger("jobs").warning("two\\nlines")"""
    result = trainshed(tmp_path, SAFE, "manage", "shell", "--no-imports", "--command", code)
    assert "no issues" in result.stdout, result.stderr
    *_earlier, record = map(json.loads, result.stderr.splitlines())
    assert record.pop("time")
    assert record == {"level": "WARNING", "logger": "jobs", "message": "two\nlines"}


def test_unsafe_settings_stop_the_start_and_are_all_named(tmp_path):
    env = {"TRAINSHED_PRODUCTION": "true", "TRAINSHED_DEBUG": "1", "TRAINSHED_LOCAL_POOL": "yes"}
    result = trainshed(tmp_path, env, "serve", "web", "--port=0")
    assert result.returncode == 1
    assert {line.split()[1] for line in result.stderr.splitlines()[1:]} == {*SAFE, *env} - {
        "TRAINSHED_PRODUCTION"
    }
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRAINSHED_SECRET_KEY", "a" * 64),
        ("TRAINSHED_PUBLIC_URL", "http://trainshed.example.com"),
        ("TRAINSHED_ALLOWED_HOSTS", "a.example,*"),
        ("DATABASE_URL", "sqlite:///data/db"),
    ],
)
def test_each_unsafe_value_is_refused(name, value):
    [problem] = unsafe_settings(
        lambda key: (SAFE | {name: value}).get(key, ""), debug=False, local_pool=False
    )
    assert problem.startswith(name)


def test_a_lease_passes_on_only_when_it_runs_out_or_is_released(db):
    Heartbeat.objects.create(name="any")
    first, second = (Lease(Heartbeat.objects.all(), timedelta(seconds=60)) for _ in range(2))
    assert first.take()
    assert not second.take()
    assert first.take()
    Heartbeat.objects.update(lease_until=timezone.now() - timedelta(minutes=30))
    assert second.take()
    first.release()
    assert not first.take()
    second.release()
    assert first.take()


def test_metrics_need_their_own_token(db, client, settings):
    make_pool("gpus")
    health.beat(health.WATCHER)
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.METRICS_TOKEN = "for-prometheus"
    assert client.get("/metrics").status_code == 401
    text = client.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).text
    families = text_string_to_metric_families(text)
    values = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert values["trainshed_jobs", "running"] == values["trainshed_cards_held", "gpus"] == 0
    assert (values["trainshed_part_up", "watcher"], values["trainshed_part_up", "worker"]) == (1, 0)
    assert 'trainshed_request_seconds_count{status="4xx",view="metrics"}' in text


def test_the_banner_names_the_part_that_stopped(db, client):
    def banner():
        return client.get("/health-banner/").text.strip()

    assert banner() == ""
    client.force_login(make_user("member"))
    assert 'hx-get="/health-banner/"' in client.get("/account/").text
    assert "The watcher has stopped" in banner()
    health.beat(health.WATCHER)
    assert "No worker is running" in banner()
    health.beat(health.WORKER)
    assert banner() == ""


def test_pages_allow_no_inline_script_or_style(db, client):
    policy = client.get("/login/").headers["Content-Security-Policy"]
    assert {"default-src 'none'", "script-src 'self'", "style-src 'self'"} < set(policy.split("; "))


@pytest.mark.parametrize("body", [bytes(17 << 20), [bytes(1 << 20)] * 17], ids=["announced", "chunked"])
def test_a_huge_request_is_refused_before_sign_in(console, body):
    response = httpx.post(f"{console.url}/login/", content=body, timeout=60)
    assert response.status_code == 413
    assert "16 MiB" in response.json()["errors"][0]["message"]
