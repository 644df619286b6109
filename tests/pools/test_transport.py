from contextlib import suppress

import pytest

from pools.kube import AsyncKubeClient, KubeClient, Refused
from pools.kubeconfig import read_kubeconfig
from pools.models import Pool
from tests.pools.factories import kubeconfig


def pool_at(server, **cluster):
    return Pool(kubeconfig=read_kubeconfig(kubeconfig(server.url, **cluster)).text)


async def test_requests_and_commands_go_through_the_kubeconfigs_proxy(serve, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    server, proxy = serve(lambda _: (200, {})), serve(lambda _: (403, {"message": "from the proxy"}))

    async with AsyncKubeClient(pool_at(server, **{"proxy-url": proxy.url})) as cluster:
        with pytest.raises(Refused, match="from the proxy"):
            await cluster.get("v1", "Pod", "p")
        with pytest.raises(Refused, match="from the proxy"):
            await cluster.run("p", "main", ["true"])

    assert server.requests == []
    assert [each.path.startswith(f"{server.url}/api/v1/") for each in proxy.requests] == [True, True]


def test_a_command_does_not_read_the_authorities_again(serve, monkeypatch):
    server = serve(lambda _: (404, {"message": "no such pod"}))
    cluster = KubeClient(pool_at(server))
    cluster.session()
    monkeypatch.delattr("ssl.create_default_context")

    with suppress(Refused):
        cluster.run("p", "main", ["true"])

    assert len(server.requests) == 1
