"""TRAINSHED_CA_FILE, against a loopback server that an intermediate authority signed for."""

import os
import ssl
import urllib.request

import apprise
import certifi
import pytest
import requests
from django.core.exceptions import ImproperlyConfigured

from pools.buckets import Bucket
from pools.kube import KubeClient
from pools.models import Storage
from portal import authorities
from tests.pools.certificates import chain
from tests.pools.factories import kubeconfig
from tests.pools.test_connection import unsaved
from tests.pools.test_storage import BUCKET, EMPTY_LISTING


@pytest.fixture
def trust(tmp_path, monkeypatch):
    for name in authorities.BUNDLE_VARIABLES:
        monkeypatch.setenv(name, certifi.where())

    def trust(text):
        (tmp_path / "ca.crt").write_text(text)
        return authorities.trust(str(tmp_path / "ca.crt"), tmp_path / "bundles")

    return trust


@pytest.mark.parametrize("authority", ["root", "intermediate"])
def test_every_library_trusts_the_sites_authority(trust, serve, tmp_path, authority):
    issued = chain(tmp_path)
    server = serve(
        lambda request: (200, EMPTY_LISTING if request.path.startswith("/data") else {}), issued.tls
    )
    with pytest.raises(requests.exceptions.SSLError):
        requests.get(server.url)
    trust(getattr(issued, authority))
    assert requests.get(server.url).ok  # Single sign-on, and DingTalk.
    assert apprise.Apprise(server.url.replace("https", "jsons")).notify("hello")
    with urllib.request.urlopen(server.url) as reply:  # Python's default context, as for mail.
        assert reply.status == 200
    assert Bucket(Storage(endpoint=server.url, **BUCKET)).is_empty("")
    assert KubeClient(unsaved(kubeconfig(server.url))).get("v1", "Pod", "p") == {}


def test_the_public_authorities_stay_trusted(trust, tmp_path):
    public = ssl.create_default_context(cafile=certifi.where()).get_ca_certs(binary_form=True)
    trust(chain(tmp_path).root)
    trusted = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"]).get_ca_certs(binary_form=True)
    assert set(public) < set(trusted)


def test_a_file_that_is_no_use_is_named(trust, tmp_path):
    with pytest.raises(ImproperlyConfigured, match="cannot read /absent: No such file"):
        authorities.trust("/absent", tmp_path)
    for text, cause in {"": "whole certificates", certifi.contents(): "Leave out the public ones"}.items():
        with pytest.raises(ImproperlyConfigured, match=cause):
            trust(text)
