"""Addressing, private authorities and temporary keys, against loopback servers."""

import re
import socket

import pytest
import time_machine

from accounts.models import AuditEntry
from pools.buckets import Bucket
from pools.checkup import storage as checkup
from pools.models import Storage
from tests.pools.certificates import chain
from tests.pools.factories import make_pool
from tests.pools.test_storage import BUCKET, EMPTY_LISTING, STORAGE

OBS = "https://obs.cn-north-4.myhuaweicloud.com"


@pytest.fixture(autouse=True)
def pool(workspace, settings, tmp_path, monkeypatch):
    """Every name leads to this machine, but those under `nowhere.test`."""

    def to_loopback(name, *rest):
        if name.endswith("nowhere.test"):
            raise socket.gaierror
        return resolve("127.0.0.1", *rest)

    resolve, settings.CA_BUNDLES_DIR = socket.getaddrinfo, tmp_path / "bundles"
    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    monkeypatch.setenv("no_proxy", "*")
    return make_pool("gpu", [workspace])


def add(api, **fields):
    return api.post(STORAGE, BUCKET | {"name": "s"} | fields)


def refusal(api, **fields):
    [error] = add(api, **fields).json()["errors"]
    return f"{error['field']}: {error['message']}"


def listing(_request):
    return 200, EMPTY_LISTING


@pytest.mark.parametrize(
    ("fields", "endpoint", "addressing"),
    [
        ({}, OBS, "virtual"),
        ({}, "https://OSS-cn-hangzhou-internal.Aliyuncs.com:443", "virtual"),
        ({"scheme": "obs"}, "http://minio.example", "path"),
        ({"scheme": "obs"}, "http://10.0.0.1:9000", "path"),
        ({"scheme": "oss"}, "http://[fd00::1]:9000", "path"),
        ({}, "http://minio:9000", "path"),
        ({}, "https://oss.aliyuncs.com.example", "path"),
        ({"scheme": "obs", "addressing": "path"}, OBS, "path"),
    ],
)
def test_the_default_addressing_is_what_the_service_needs(fields, endpoint, addressing):
    assert Storage(**fields).addressing_at(endpoint) == addressing


def test_an_oss_bucket_is_addressed_by_its_host_without_being_told(api, serve):
    server = serve(listing)
    assert add(api, endpoint=f"http://oss.aliyuncs.com:{server.server_port}").status_code == 201
    assert server.requests[0].headers["Host"] == f"data.oss.aliyuncs.com:{server.server_port}"
    assert "without the bucket's name" in refusal(api, name="t", endpoint="data.oss.aliyuncs.com")


@time_machine.travel("2026-01-01", tick=False)
def test_a_custom_domain_is_asked_and_signed_for_as_a_virtual_host_is(serve):
    server = serve(listing)
    for addressing, host in {"virtual": "s3.test", "domain": "data.s3.test"}.items():
        endpoint = f"http://{host}:{server.server_port}"
        bucket = Bucket(Storage(endpoint=endpoint, addressing=addressing, **BUCKET))
        bucket.list("data/")
        list(bucket.read("data/图 1+%.png"))
    seen = [(each.headers["Host"], each.path, each.headers["Authorization"]) for each in server.requests]
    assert seen[:2] == seen[2:]


@pytest.mark.parametrize("authority", ["root", "intermediate"])
def test_a_private_authority_is_asked_for_and_then_trusted(api, serve, tmp_path, authority):
    issued = chain(tmp_path)
    endpoint, pem = serve(listing, issued.tls).url, getattr(issued, authority)
    assert refusal(api, endpoint=endpoint).startswith(
        "ca_certificate: The certificate of the storage “s” is from"
    )
    assert "unknown authority" in refusal(api, endpoint=endpoint, ca_certificate=chain(tmp_path).root)
    pasted = f"\ufeffsubject=公司\r\n  {pem.replace(chr(10), chr(13) + chr(10) + '  ')}\n{pem}"
    assert add(api, endpoint=endpoint, ca_certificate=pasted).json()["ca_certificate"] == pem
    assert "unknown authority" in refusal(api, name="other", endpoint=endpoint)


def test_only_whole_certificates_are_stored(api, serve, tmp_path):
    issued, endpoint = chain(tmp_path), serve(listing).url
    for text in (
        "/etc/ssl/ca.pem",
        issued.root[:-40],
        issued.root + issued.root[:99],
        issued.root.replace("M", ""),
    ):
        assert refusal(api, endpoint=endpoint, ca_certificate=text).startswith(
            "ca_certificate: Paste the whole"
        )
    with_key = (tmp_path / "server.pem").read_text()
    assert "PRIVATE" not in add(api, endpoint=endpoint, ca_certificate=with_key).json()["ca_certificate"]


@pytest.mark.parametrize(
    ("days", "fields", "cause"),
    [
        (-1, {"endpoint": "s3.test"}, "endpoint: .* has expired"),
        (1, {"endpoint": "other.test"}, "endpoint: .* for another name"),
        (
            1,
            {"endpoint": "s3.test", "addressing": "virtual"},
            "addressing: .* not for the name data.ENDPOINT",
        ),
        (1, {"endpoint": "nowhere.test"}, "endpoint: .* name that does not resolve"),
        (1, {"endpoint": "nowhere.test", "addressing": "virtual"}, "endpoint: The name data.ENDPOINT"),
    ],
)
def test_a_wrong_name_or_date_is_named(api, serve, tmp_path, days, fields, cause):
    issued = chain(tmp_path, "s3.test", days=days)
    endpoint = f"{fields['endpoint']}:{serve(listing, issued.tls).server_port}"
    assert re.match(cause, refusal(api, **fields | {"endpoint": endpoint}, ca_certificate=issued.root))


def test_https_to_a_plain_port_is_named(api, serve):
    assert "may be for http://" in refusal(api, endpoint=f"127.0.0.1:{serve(listing).server_port}")


@pytest.mark.parametrize(
    ("code", "fields", "cause"),
    [
        ("PublicEndpointForbidden", {}, "endpoint: OSS does not .* internal endpoint.* custom domain"),
        ("ExpiredToken", {"session_token": "t"}, "session_token: .* have expired"),
        ("InvalidAccessKeyId", {"session_token": "t"}, "session_token: .* have expired"),
        ("InvalidAccessKeyId", {"access_key": "STS.abc"}, "session_token: .* need their session token"),
        ("PathStyleDomainForbidden", {}, "addressing: .* virtual-host"),
    ],
)
def test_a_services_refusal_is_explained(api, serve, code, fields, cause):
    server = serve(lambda _: (400, f"<Error><Code>{code}</Code></Error>"))
    assert re.match(cause, refusal(api, endpoint=server.url, **fields))


def test_a_session_token_is_sent_stays_secret_and_goes_with_its_keys(api, pages, serve):
    server, page = serve(listing), "/pools/gpu/storage/s/"

    def stored():
        return Storage.objects.get().session_token

    shown = add(api, endpoint=server.url, session_token="the-token").text + pages.get(page).text
    assert server.requests[0].headers["X-Amz-Security-Token"] == "the-token"
    assert "the-token" not in shown + str(list(AuditEntry.objects.values()))
    assert "temporary" in list(checkup.check(Storage.objects.get(), None))[-1].message

    form = BUCKET | {"endpoint": server.url, "scheme": "s3", "addressing": "auto"}
    assert pages.post(page, form | {"access_key": "", "secret_key": "", "region": "r"}).status_code == 302
    api.patch(f"{STORAGE}s/", {"region": ""})
    assert stored() == "the-token"
    pages.post(page, form | {"access_key": "second"})
    assert stored() == ""
    pages.post(page, form | {"access_key": "third", "session_token": " renewed\n"})
    assert stored() == "renewed"
    api.patch(f"{STORAGE}s/", {"access_key": "fourth", "secret_key": "s"})
    assert stored() == "" and "X-Amz-Security-Token" not in server.requests[-1].headers
