"""An admin's work against a real API server: credentials, the check-up, pull secrets and probes."""

import base64
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from kubernetes.config import incluster_config

from pools import rbac
from pools.connectivity.probe import Probe
from pools.models import Federation, Pool
from pools.tasks import probe_federation
from tests.harness.cluster import KUBECTL
from tests.jobs.lifecycle.operators.conftest import crds  # noqa: F401

POOL = "/api/v1/pools/a/"


@pytest.fixture
def add_pool(api, monkeypatch):
    monkeypatch.setattr("pools.connection.TIMEOUT", 60)  # Test machines are slow.

    def add_pool(cluster, name="a", **fields):
        reply = api.post("/api/v1/pools/", {"name": name, "kubeconfig": cluster.kubeconfig} | fields)
        assert reply.status_code == 201, reply.text
        return reply.json()

    return add_pool


def found(api, *results):
    checks = api.get(POOL + "checkup/").json()
    return [f"{check['topic']}: {check['message']}" for check in checks if check["result"] in results]


def test_the_offered_commands_make_a_kubeconfig_that_passes_the_checkup(api, add_pool, cluster_a, tmp_path):
    (tmp_path / "trainshed-rbac.yaml").write_text(rbac.manifest_text(cluster_a.namespace))
    path = f"{Path(KUBECTL).parent}:{os.environ['PATH']}"
    env = os.environ | {"KUBECONFIG": cluster_a.admin_kubeconfig, "PATH": path}
    subprocess.run(["sh", "-ec", rbac.commands(cluster_a.namespace)], cwd=tmp_path, env=env, check=True)
    made = (tmp_path / "trainshed.kubeconfig").read_text()
    assert made.count("token:") == 1 and cluster_a.token in made

    pool = add_pool(cluster_a, kubeconfig=made, tools_image="lab/tools:1")
    assert (pool["namespace"], pool["cards_total"]) == (cluster_a.namespace, 16)
    assert found(api, "warning", "error") == []


def test_the_service_account_of_a_pod_is_used(api, cluster_a, tmp_path, monkeypatch):
    authority = json.loads(cluster_a.kubeconfig)["clusters"][0]["cluster"]["certificate-authority-data"]
    (tmp_path / "ca.crt").write_bytes(base64.b64decode(authority))
    (tmp_path / "token").write_text(cluster_a.token)
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", cluster_a.address[0])
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster_a.address[1]))
    pool = {"name": "a", "credentials": "in_cluster", "namespace": cluster_a.namespace}
    assert api.post("/api/v1/pools/", pool).json()["cards_total"] == 16


def test_the_checkup_names_each_thing_that_is_wrong(api, add_pool, new_cluster, eventually):
    cluster = new_cluster()
    rules = [rule.manifest() for rule in rbac.JOBS if "pods/log" not in rule.resources]
    cluster.kubectl("patch", "role", rbac.ACCOUNT, "--type=merge", "--patch", json.dumps({"rules": rules}))
    add_pool(cluster, profile="ascend-vnpu", pull_secrets=["gone"], tools_image="lab/tools:1")
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Pi"}}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "late"}, "spec": claim}
    )
    for name in ("absent", "late"):
        api.post(POOL + "storage/", {"name": name, "type": "pvc", "claim": name})
    expected = [
        "Permissions: Jobs need rights that are missing: pods/log (get).",
        "Permissions: Notebooks, TensorBoard and jobs' ports need rights that are missing: pods/portforward",
        "Permissions: MPI jobs need rights that are missing: serviceaccounts",
        "NPUs: No node offers huawei.com/Ascend910-2c",
        "Images: There is no Secret “gone”",
        "Storage absent: There is no claim “absent”",
        "Storage late: The claim “late” has no volume yet.",
        "Network isolation: Jobs run, but any pod can reach their ports.",
    ]
    problems = found(api, "warning", "error")
    assert [text[: len(start)] for text, start in zip(problems, expected, strict=True)] == expected

    api.patch(POOL, {"node_selector": {"rack": "none"}, "namespace": f"{cluster.namespace}-typo"})
    assert {text.split(":")[0] for text in found(api, "error")} >= {"Namespace", "Permissions", "Nodes"}

    cluster.kubectl("delete", "clusterrolebinding", f"{rbac.ACCOUNT}-{cluster.namespace}")
    eventually(lambda: any("view of the nodes" in text for text in found(api, "warning")))


@pytest.mark.usefixtures("crds")
def test_the_checkup_finds_operators_and_a_pool_may_then_use_one(api, add_pool, cluster_a):
    add_pool(cluster_a)
    assert "Operators: Found: Kubeflow PyTorchJob, AscendJob." in found(api, "ok")
    assert (
        api.patch(POOL, {"operator": "pytorchjob", "gang": "volcano", "queue": "absent"}).status_code == 200
    )
    assert found(api, "error") == [
        "Schedulers: The pool queues with Volcano, which the cluster does not have."
    ]


def test_pull_secrets_are_created_replaced_named_and_removed(api, add_pool, cluster_a):
    add_pool(cluster_a)
    secrets = POOL + "pull-secrets/"
    for password in ("old", 'new "密码"'):
        login = {
            "name": "ours",
            "registry": "https://Registry.example/team",
            "username": "u",
            "password": password,
        }
        assert "password" not in api.post(secrets, login).json()
    stored = json.loads(base64.b64decode(cluster_a.get("secret", "ours")["data"][".dockerconfigjson"]))
    assert stored["auths"]["registry.example"]["password"] == 'new "密码"'

    cluster_a.kubectl(
        "create", "secret", "docker-registry", "theirs", "--docker-username=u", "--docker-password=p"
    )
    assert "did not create it" in api.post(secrets, login | {"name": "theirs"}).text
    assert "There is no Secret" in api.post(secrets, {"name": "absent"}).text
    assert "not of the docker-registry type" in api.post(secrets, {"name": rbac.TOKEN_SECRET}).text
    api.post(secrets, {"name": "theirs"})
    assert api.get(POOL).json()["pull_secrets"] == ["ours", "theirs"]

    for name in ("ours", "theirs"):
        assert api.delete(f"{secrets}{name}/").status_code == 204
    assert cluster_a.get("secret", "ours") is None and cluster_a.get("secret", "theirs")


def probed(api, **request):
    api.post("/api/v1/federations/f/connectivity/", request)
    federation = Federation.objects.get()
    probe_federation(federation.pk, federation.probe["id"])
    return api.get("/api/v1/federations/f/connectivity/").json()


def test_probes_reach_each_other_across_clusters_on_either_network(
    api, add_pool, cluster_a, cluster_b, eventually
):
    add_pool(cluster_a, "a", tools_image="lab/tools:1")
    add_pool(cluster_b, "b", images=["lab/busybox:1"])
    api.post("/api/v1/federations/", {"name": "f", "pools": ["a", "b"]})
    routed = probed(api)
    assert (routed["state"], len(routed["links"])) == ("passed", 4), str(routed)

    api.patch("/api/v1/federations/f/", {"network": "host"})
    on_hosts = probed(api)
    node_addresses = [address["address"] for address in cluster_b.list("nodes")[0]["status"]["addresses"]]
    assert on_hosts["state"] == "passed", on_hosts
    assert on_hosts["addresses"]["b"] in node_addresses and routed["addresses"]["b"] not in node_addresses

    api.patch("/api/v1/pools/b/", {"images": ["lab/absent:1"], "pull_policy": "Never"})
    partly = probed(api)
    assert [link["result"] for link in partly["links"]] == ["ok", "untested", "untested", "untested"]
    assert (partly["state"], list(partly["problems"])) == ("failed", ["b"])
    assert "lab/absent:1 cannot be pulled" in partly["problems"]["b"]
    eventually(lambda: not (cluster_a.list("pods") or cluster_b.list("pods")))


def test_a_probe_is_not_fooled_by_a_closed_port_or_by_a_stranger(add_pool, cluster_a):
    add_pool(cluster_a, images=["lab/busybox:1"])
    probe = Probe(Pool.objects.get(), "probe", "test", 20_000, host_network=False)
    probe.start()
    assert probe.call(probe).result == "ok"
    assert "refused" in probe.call(replace(probe, port=20_001)).detail
    assert probe.call(replace(probe, name="another")).result == "failed"
    probe.remove()
