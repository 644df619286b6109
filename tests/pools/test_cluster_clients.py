"""The clients against a real API server, with exactly the rights of the RBAC manifest."""

import asyncio
from contextlib import aclosing

import pytest

from pools.kube import AsyncKubeClient, KubeClient, Refused, Unreachable
from pools.kubeconfig import read_kubeconfig
from pools.models import Pool


def pool_of(kubeconfig):
    upload = read_kubeconfig(kubeconfig)
    return Pool(name="p", kubeconfig=upload.text, namespace=upload.namespace)


def config_map(name, **extra):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "labels": {"a": "b"}},
        **extra,
    }


@pytest.fixture(scope="module")
def pool(cluster_a):
    return pool_of(cluster_a.kubeconfig)


@pytest.fixture(scope="module")
def pod(pool, eventually):
    container = {"name": "c", "image": "lab/busybox:1", "command": ["sh", "-c", "echo hello; sleep 600"]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    cluster = KubeClient(pool)
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sleeper"}, "spec": spec})
    eventually(lambda: cluster.get("v1", "Pod", "sleeper")["status"]["phase"] == "Running")
    return "sleeper"


def test_objects_are_created_patched_listed_and_deleted(pool):
    cluster = KubeClient(pool)
    cluster.create(config_map("only-tried"), dry_run=True)
    cluster.create(config_map("kept"))
    assert cluster.patch("v1", "ConfigMap", "kept", {"data": {"k": "v"}})["data"] == {"k": "v"}
    assert [item["metadata"]["name"] for item in cluster.list("v1", "ConfigMap", {"a": "b"})] == ["kept"]
    with pytest.raises(Refused) as twice:
        cluster.create(config_map("kept"))
    assert twice.value.status == 409
    with pytest.raises(Refused, match="unknown field"):
        cluster.create(config_map("typo", dta={}))
    cluster.delete_all("v1", "ConfigMap", {"a": "b"})
    assert cluster.get("v1", "ConfigMap", "kept") is None
    assert not cluster.delete("v1", "ConfigMap", "kept")


def test_the_rights_end_at_the_namespace(pool):
    with pytest.raises(Refused, match="forbidden"):
        KubeClient(pool).list("v1", "Secret", all_namespaces=True)


def test_a_command_gives_its_code_and_output(pool, pod):
    assert KubeClient(pool).run(pod, "c", ["sh", "-c", "echo 'a&b 图'; exit 7"]) == (7, "a&b 图\n")
    with pytest.raises(Refused, match="not found"):
        KubeClient(pool).run("absent", "c", ["true"])


async def test_a_shell_has_a_terminal_that_resizes(pool, pod):
    async with AsyncKubeClient(pool) as cluster, cluster.shell(pod, "c", ["sh"]) as shell:
        await shell.resize(101, 33)
        await shell.write(b'until [ "$(stty size)" = "33 101" ]; do sleep 0.1; done; exit 5\n')
        async for _output in shell:
            pass
    assert shell.exit_code == 5


async def test_more_than_a_hundred_logs_are_followed_at_once(pool, pod):
    async def first_line(stream):
        line = b""
        while not line.endswith(b"\n"):
            line += await anext(stream)
        return line

    async with AsyncKubeClient(pool, timeout=60) as cluster:
        streams = [cluster.follow_log(pod, "c") for _ in range(105)]
        chunks = await asyncio.gather(*map(first_line, streams))
        await asyncio.gather(*(stream.aclose() for stream in streams))
    assert all(chunk.endswith(b"Z hello\n") for chunk in chunks)


async def test_a_watch_lists_first_and_then_follows(pool):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "late", "labels": {"w": "1"}}}
    pod["spec"] = {"containers": [{"name": "c", "image": "lab/busybox:1"}], "schedulerName": "nobody"}
    async with AsyncKubeClient(pool) as cluster, aclosing(cluster.watch("v1", "Pod", {"w": "1"})) as events:
        assert await anext(events) == ("SYNC", [])
        KubeClient(pool).create(pod)
        change, item = await anext(events)
    assert (change, item["metadata"]["name"]) == ("ADDED", "late")


async def test_a_watch_that_hangs_silently_is_given_up(cluster_a, tcp_proxy, monkeypatch):
    monkeypatch.setattr("pools.kube.async_client.WATCH_SECONDS", 1)
    proxy = tcp_proxy(*cluster_a.address)
    async with AsyncKubeClient(pool_of(cluster_a.kubeconfig_through(proxy))) as cluster:
        events = cluster.watch("v1", "Pod", {"w": "none"})
        await anext(events)
        proxy.freeze()
        cluster.timeout = 0.5
        with pytest.raises(Unreachable, match="did not answer in time"):
            await anext(events)


def test_a_wrong_token_makes_one_pool_unreachable_and_leaves_the_other(cluster_a, pool):
    expired = pool_of(cluster_a.kubeconfig.replace(cluster_a.token, "expired"))
    with pytest.raises(Unreachable, match="wrong or have expired"):
        KubeClient(expired).list("v1", "Pod")
    assert KubeClient(pool).get("v1", "Pod", "absent") is None
