"""Adding a pool whose server misbehaves, and the three sources of credentials, against loopback servers."""

import json
import os
import socket
import ssl
import sys
import tempfile
from contextlib import aclosing

import pytest
from django.db import connection as database

from accounts.models import AuditEntry
from pools.kube import AsyncKubeClient, KubeClient, Unreachable
from pools.kubeconfig import read_kubeconfig
from pools.models import Grant, Pool
from tests.pools.certificates import as_user, chain, encoded, self_signed
from tests.pools.factories import kubeconfig


def unsaved(text):
    return Pool(kubeconfig=read_kubeconfig(text).text)


def refusal_of(api, **fields):
    reply = api.post("/api/v1/pools/", {"name": "new"} | fields)
    assert reply.status_code == 400
    assert not (Pool.objects.exists() or Grant.objects.exists() or AuditEntry.objects.exists())
    [error] = reply.json()["errors"]
    return error["field"], error["message"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, {}), "wrong or have expired"),
        ((403, {"message": "system:anonymous may not"}), "system:anonymous may not"),
        ((503, ""), "not ready"),
        ((200, "<html>"), "not as a Kubernetes API server"),
        ((200, {"status": "ok"}), "not as a Kubernetes API server"),
    ],
)
def test_a_server_that_is_no_use_is_named_and_nothing_is_saved(api, serve, answer, cause):
    field, message = refusal_of(api, kubeconfig=kubeconfig(serve(lambda _: answer).url))
    assert field == "kubeconfig"
    assert cause in message


def test_a_dead_or_silent_endpoint_is_given_up(api, monkeypatch):
    assert "Nothing is listening" in refusal_of(api, kubeconfig=kubeconfig())[1]
    monkeypatch.setattr("pools.connection.TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        text = kubeconfig(f"https://127.0.0.1:{silent.getsockname()[1]}")
        assert "did not answer in time" in refusal_of(api, kubeconfig=text)[1]


async def test_no_client_follows_a_redirect(serve):
    elsewhere = serve(lambda _: (200, {}))
    pool = unsaved(kubeconfig(serve(lambda _: (302, "", {"Location": elsewhere.url})).url))
    with pytest.raises(Unreachable, match="redirect"):
        KubeClient(pool).list("v1", "Pod")
    async with AsyncKubeClient(pool) as cluster:
        for call in (cluster.get("v1", "Pod", "p"), cluster.run("p", "c", ["true"])):
            with pytest.raises(Unreachable, match="redirect"):
                await call
    assert elsewhere.requests == []


async def test_a_watch_lists_again_after_410_inside_the_stream(serve):
    def pod(version):
        return {"metadata": {"name": "p", "resourceVersion": version}}

    def lines(*events):
        return "".join(json.dumps({"type": kind, "object": item}) + "\n" for kind, item in events)

    answers = [
        {"items": [pod("1")], "metadata": {"resourceVersion": "2", "continue": "more"}},
        {"items": [pod("2")], "metadata": {"resourceVersion": "2"}},
        lines(("MODIFIED", pod("3")), ("BOOKMARK", pod("4"))),
        lines(("ERROR", {"code": 410})),
        {"items": [], "metadata": {"resourceVersion": "9"}},
    ]
    server = serve(lambda _: (200, answers.pop(0)))
    pool = unsaved(kubeconfig(server.url))
    async with AsyncKubeClient(pool) as cluster, aclosing(cluster.watch("v1", "Pod")) as events:
        seen = [await anext(events) for _ in range(3)]
    assert seen == [("SYNC", [pod("1"), pod("2")]), ("MODIFIED", pod("3")), ("SYNC", [])]
    assert "resourceVersion=4" in server.requests[3].path


async def test_a_client_certificate_works_and_its_key_stays_off_the_disk(serve, tmp_path, monkeypatch):
    own, client = self_signed(), self_signed()
    (tmp_path / "server.pem").write_bytes(b"".join(own))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=client[0].decode())
    tls.load_cert_chain(tmp_path / "server.pem")
    tls.verify_mode, tls.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_DEFAULT
    server = serve(lambda _: (200, {"kind": "Pod"}), tls)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def trusting(authority):
        return unsaved(
            kubeconfig(server.url, as_user(*client), **{"certificate-authority-data": encoded(authority)})
        )

    assert KubeClient(trusting(own[0])).get("v1", "Pod", "p") == {"kind": "Pod"}
    async with AsyncKubeClient(trusting(own[0])) as cluster:
        assert await cluster.get("v1", "Pod", "p") == {"kind": "Pod"}
    with pytest.raises(Unreachable, match="does not match the kubeconfig"):
        KubeClient(trusting(client[0])).get("v1", "Pod", "p")
    assert list(scratch.iterdir()) == []


def signed_by(authority, server):
    return unsaved(kubeconfig(server.url, **{"certificate-authority-data": encoded(authority.encode())}))


@pytest.mark.parametrize("authority", ["root", "intermediate"])
async def test_a_kubeconfig_may_name_any_authority_of_the_chain(serve, tmp_path, authority):
    issued = chain(tmp_path)
    pool = signed_by(getattr(issued, authority), serve(lambda _: (200, {"kind": "Pod"}), issued.tls))
    assert KubeClient(pool).get("v1", "Pod", "p") == {"kind": "Pod"}
    async with AsyncKubeClient(pool) as cluster:
        assert await cluster.get("v1", "Pod", "p") == {"kind": "Pod"}


@pytest.mark.parametrize(
    ("hosts", "days", "stranger", "reason"),
    [((), 1, True, "local issuer"), ((), -1, False, "has expired"), (["other.test"], 1, False, "mismatch")],
)
async def test_a_bad_certificate_is_refused_with_the_reason(serve, tmp_path, hosts, days, stranger, reason):
    issued = chain(tmp_path, *hosts, days=days)
    trusted = chain(tmp_path) if stranger else issued
    pool = signed_by(trusted.intermediate, serve(lambda _: (200, {}), issued.tls))
    with pytest.raises(Unreachable, match=reason):
        KubeClient(pool).get("v1", "Pod", "p")
    async with AsyncKubeClient(pool) as cluster:
        with pytest.raises(Unreachable, match=reason):
            await cluster.get("v1", "Pod", "p")


def test_a_new_pool_takes_its_defaults_and_keeps_its_kubeconfig_secret(api, pages, empty_cluster):
    body = {"name": "a100_RoCE", "kubeconfig": kubeconfig(empty_cluster.url, namespace="team")}
    reply = api.post("/api/v1/pools/", body)
    assert reply.status_code == 201
    expected = {"namespace": "team", "profile": "nvidia", "workspaces": ["default"], "cards_total": None}
    assert expected.items() <= reply.json().items()
    assert empty_cluster.requests[0].headers["Authorization"] == "Bearer very-secret-token"
    with database.cursor() as cursor:
        cursor.execute("SELECT kubeconfig FROM pools_pool")
        stored = cursor.fetchone()[0]
    for text in (stored, reply.text, pages.get("/pools/a100_RoCE/settings/").text):
        assert "very-secret-token" not in text
    again = api.post("/api/v1/pools/", body | {"name": "A100_roce"})
    assert again.json()["errors"] == [{"field": "name", "message": "This name is taken."}]


@pytest.fixture
def place(settings, tmp_path):
    """Puts a kubeconfig, whose plugin runs the given Python, where the server's operator would."""
    settings.DATA_DIR = tmp_path
    (tmp_path / "kubeconfigs").mkdir()

    def place(server, program):
        plugin = {"apiVersion": "v1", "command": sys.executable, "args": ["-S", "-c", program]}
        path = tmp_path / "kubeconfigs" / tmp_path.name
        path.write_text(kubeconfig(server, {"exec": plugin}))
        return path.name

    return place


def test_a_placed_file_may_use_an_exec_plugin(api, place, empty_cluster):
    name = place(empty_cluster.url, "raise SystemExit(1)")
    assert refusal_of(api, kubeconfig_file=f"../kubeconfigs/{name}")[0] == "kubeconfig_file"
    assert "plugin failed" in refusal_of(api, kubeconfig_file=name)[1]
    credential = json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": {"token": "minted"}})
    place(empty_cluster.url, f"print({credential!r})")
    assert api.post("/api/v1/pools/", {"name": "eks", "kubeconfig_file": name}).status_code == 201
    assert empty_cluster.requests[-1].headers["Authorization"] == "Bearer minted"


def test_a_plugin_that_is_not_installed_is_named(api, place, empty_cluster, tmp_path):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "no-such-cli", "env": None}
    (tmp_path / "kubeconfigs/eks").write_text(kubeconfig(empty_cluster.url, {"exec": plugin}))
    assert "“no-such-cli” is not installed" in refusal_of(api, kubeconfig_file="eks")[1]


def test_a_plugin_that_hangs_is_given_up(place, empty_cluster, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    pool = Pool(credentials="file", kubeconfig_file=place(empty_cluster.url, f"open({str(pipe)!r})"))
    with pytest.raises(Unreachable, match="plugin did not answer"):
        KubeClient(pool, timeout=0.05).list("v1", "Pod")
    pipe.write_text("")


def test_outside_a_cluster_there_is_no_service_account(api, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert refusal_of(api, credentials="in_cluster")[0] == "credentials"
