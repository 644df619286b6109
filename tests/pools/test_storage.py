import socket

import pytest

from pools.bootstrap import ensure_local_pool
from pools.buckets import Bucket, BucketError, BucketUnreachable, locate
from pools.models import Storage
from tests.factories import make_workspace
from tests.pools.factories import DEAD_SERVER, make_pool

STORAGE = "/api/v1/pools/gpu/storage/"
BUCKET = {"type": "bucket", "bucket": "data", "access_key": "the-access-key", "secret_key": "the-secret-key"}
EMPTY_LISTING = "<ListBucketResult><Name>data</Name></ListBucketResult>"


@pytest.fixture
def pool(workspace):
    return make_pool("gpu", [workspace])


@pytest.fixture
def bucket(pool, workspace):
    storage = Storage.objects.create(
        pool=pool, name="obs", scheme="obs", endpoint="https://obs.example", **BUCKET
    )
    storage.workspaces.add(workspace)
    return storage


@pytest.mark.parametrize(
    ("address", "prefix"),
    [
        ("obs://data", ""),
        (" OBS://Data/a b/模型 ", "a b/模型/"),
        ("s3://data//a/./b/", "a/b/"),
        ("oss://data.obs.example/100%?#", "100%?#/"),
    ],
)
def test_an_address_finds_its_granted_bucket(bucket, workspace, address, prefix):
    folder = locate(address, "gpu", workspace)
    assert (folder.storage, folder.prefix, folder.address) == (bucket, prefix, f"obs://data/{prefix}")


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("data/code", "s3://BUCKET/FOLDER"),
        ("s3://other/code", "No bucket “other”"),
        ("s3://data/a/../b", r"\.\."),
        ("s3://data/a\nb", "control characters"),
        ("s3://data/" + "长" * 400, "at most"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_address_is_refused_with_its_cause(bucket, workspace, address, cause):
    with pytest.raises(BucketError, match=cause):
        locate(address, "gpu", workspace)


def test_storage_that_is_not_granted_cannot_be_named_or_browsed(pages, pool, bucket):
    other = make_workspace("other")
    pool.workspaces.add(other)
    assert pool.snapshot(other).storage == {}
    page = pages.get("/pools/-/browse/", {"pool": "gpu", "workspace": "other", "address": "obs://data/"})
    assert "No bucket “data” is granted" in page.text


@pytest.mark.parametrize(
    ("fields", "faults"),
    [
        ({"type": "pvc"}, ["claim"]),
        ({"type": "nfs", "server": "nas:/export"}, ["server"]),
        ({"type": "host", "path": "/srv/../etc"}, ["path"]),
        (BUCKET | {"bucket": "s3://data", "endpoint": DEAD_SERVER}, ["bucket"]),
        (BUCKET | {"endpoint": DEAD_SERVER + "/data"}, ["endpoint"]),
        (BUCKET | {"endpoint": DEAD_SERVER, "secret_key": ""}, ["secret_key"]),
        (BUCKET | {"endpoint": DEAD_SERVER, "access_key": "钥匙"}, ["access_key"]),
        (BUCKET | {"endpoint": DEAD_SERVER}, ["endpoint"]),
    ],
)
def test_bad_storage_names_its_field_and_is_not_saved(api, pool, fields, faults):
    assert [error["field"] for error in api.post(STORAGE, {"name": "s"} | fields).json()["errors"]] == faults
    assert not Storage.objects.exists()


def test_this_machine_offers_no_cluster_volumes(api):
    ensure_local_pool()
    reply = api.post("/api/v1/pools/local/storage/", {"name": "s", "type": "pvc", "claim": "c"})
    assert "only host folders and buckets" in reply.text


def test_a_buckets_keys_are_never_shown_and_survive_an_edit(api, pages, pool, workspace, serve):
    fields = BUCKET | {"name": "s", "endpoint": serve(lambda _: (200, EMPTY_LISTING)).url, "claim": "data"}
    shown = api.post(STORAGE, fields).text + pages.get("/pools/gpu/storage/s/").text
    assert "the-access-key" not in shown and "the-secret-key" not in shown
    assert pool.snapshot(workspace).storage["s"].mountable
    edit = fields | {"access_key": "", "secret_key": "", "scheme": "oss", "addressing": "path"}
    assert pages.post("/pools/gpu/storage/s/", edit).status_code == 302
    assert Storage.objects.values_list("scheme", "secret_key").get() == ("oss", "the-secret-key")


@pytest.mark.parametrize(
    ("addressing", "host", "path"), [("path", "s3.test", "/data?"), ("virtual", "data.s3.test", "/?")]
)
def test_both_addressing_styles_are_spoken(serve, monkeypatch, addressing, host, path):
    server, resolve = serve(lambda _: (200, EMPTY_LISTING)), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _name, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setenv("no_proxy", "*")
    assert Bucket(
        Storage(endpoint=f"http://s3.test:{server.server_port}", addressing=addressing, **BUCKET)
    ).is_empty("")
    assert server.requests[0].headers["Host"] == f"{host}:{server.server_port}"
    assert server.requests[0].path.startswith(path)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [((503, ""), BucketUnreachable), ((200, "<html></html>"), BucketError), ((200, "words"), BucketError)],
)
def test_a_server_that_is_down_or_not_s3_is_an_error(serve, answer, kind):
    with pytest.raises(kind):
        Bucket(Storage(endpoint=serve(lambda _: answer).url, **BUCKET)).check_keys()
