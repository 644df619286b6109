"""The clients against a real API server that throttles the pool's account, and no other."""

import asyncio
import http.client
import threading
from contextlib import ExitStack, aclosing, closing, contextmanager

import pytest

from pools import rbac
from pools.kube import AsyncKubeClient, KubeClient, Throttled
from tests.pools.test_cluster_clients import config_map, pool_of

RESPONSES = {
    "rejecting": {"type": "Reject"},
    "queueing": {"type": "Queue", "queuing": {"queues": 1, "handSize": 1, "queueLengthLimit": 10}},
}


@pytest.fixture(params=RESPONSES)
def pool(request, cluster_a, eventually):
    """A pool whose account may have only a few requests under way."""
    name, pool = f"{cluster_a.namespace}-{request.param}", pool_of(cluster_a.kubeconfig)
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0}
    level = {"type": "Limited", "limited": limited | {"limitResponse": RESPONSES[request.param]}}
    account = {"namespace": cluster_a.namespace, "name": rbac.ACCOUNT}
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
        "resourceRules": [{key: ["*"] for key in ("verbs", "apiGroups", "resources", "namespaces")}],
    }
    schema = {"matchingPrecedence": 500, "priorityLevelConfiguration": {"name": name}, "rules": [rule]}
    common = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "metadata": {"name": name}}
    cluster_a.apply(
        common | {"kind": "PriorityLevelConfiguration", "spec": level},
        common | {"kind": "FlowSchema", "spec": schema},
    )
    try:
        eventually(lambda: cluster_a.get("flowschema", name).get("status"))
        yield pool
    finally:
        cluster_a.kubectl("delete", "flowschema,prioritylevelconfiguration", name)


def is_throttled(pool):
    try:
        KubeClient(pool, timeout=1).get("v1", "Pod", "absent")
    except Throttled:
        return True
    return False


@contextmanager
def seats_taken(pool, cluster, eventually):
    """Starts requests whose bodies do not come, until no seat is left. Yields what ends them."""
    session = KubeClient(pool).session()
    headers = session.headers | {"Content-Type": "application/json", "Content-Length": "2"}
    with ExitStack() as uploads:

        def take():
            upload = uploads.enter_context(
                closing(http.client.HTTPSConnection(*cluster.address, context=session.tls))
            )
            upload.request("POST", f"/api/v1/namespaces/{pool.namespace}/configmaps", headers=headers)
            return is_throttled(pool)

        eventually(take)
        yield uploads.close


async def test_calls_and_watches_go_through_once_the_server_has_room(pool, cluster_a, eventually):
    name = cluster_a.namespace + "-made"
    with seats_taken(pool, cluster_a, eventually) as release:
        async with AsyncKubeClient(pool, 1) as cluster, aclosing(cluster.watch("v1", "ConfigMap")) as events:
            with pytest.raises(Throttled):
                await cluster.get("v1", "Pod", "absent")
            listed = asyncio.ensure_future(anext(events))
            threading.Timer(2, release).start()
            made = await asyncio.to_thread(KubeClient(pool, timeout=60).create, config_map(name))
            assert made["metadata"]["name"] == name
            assert (await listed)[0] == "SYNC"
    cluster_a.kubectl("delete", "configmap", name)


async def test_a_list_comes_whole_through_several_pages(cluster_a, monkeypatch):
    monkeypatch.setattr("pools.kube.paging.PAGE_SIZE", 2)
    pool, names = pool_of(cluster_a.kubeconfig), [f"page-{number}" for number in range(5)]
    cluster_a.apply(*map(config_map, names))
    assert [each["metadata"]["name"] for each in KubeClient(pool).list("v1", "ConfigMap", "a=b")] == names
    async with AsyncKubeClient(pool) as cluster, aclosing(cluster.watch("v1", "ConfigMap", "a=b")) as events:
        assert [each["metadata"]["name"] for each in (await anext(events))[1]] == names
