"""The sign-in throttle behind the chart's default settings."""

import httpx
import pytest
import yaml
from channels.db import database_sync_to_async as in_thread
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from portal.asgi import application
from tests.factories import make_user
from tests.harness.console import ROOT


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("address", ["10.244.1.7", "172.20.0.9", "192.168.1.30"])
async def test_a_forwarded_address_from_a_private_network_does_not_evade_the_throttle(address):
    await in_thread(make_user)("member")
    values = yaml.safe_load((ROOT / "docker/chart/values.yaml").read_text())
    # In this process: no connection is made, and the address is only what the application is told.
    server = httpx.ASGITransport(
        ProxyHeadersMiddleware(application, values["trustedProxies"]), client=(address, 1)
    )
    async with httpx.AsyncClient(transport=server, base_url="http://localhost") as client:
        csrf = (await client.get("/login/")).cookies["csrftoken"]
        form = {"username": "member", "password": "wrong", "csrfmiddlewaretoken": csrf}
        replies = [
            await client.post("/login/", data=form, headers={"X-Forwarded-For": f"203.0.113.{number}"})
            for number in range(6)
        ]
    assert [reply.status_code for reply in replies] == [200] * 4 + [429] * 2
