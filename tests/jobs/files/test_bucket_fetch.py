"""Replies that the lab's S3 server never gives, from a stand-in that the fetcher reaches as its proxy."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from jobs.runtime.fetch import FetchError, bucket


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        store, address = self.server, urlsplit(self.path)
        store.hosts.add(address.netloc)
        listing = "".join(f"<Contents><Key>{key}</Key><Size>1</Size></Contents>" for key in store.objects)
        body = (
            f"<List>{listing}</List>".encode() if address.query else store.objects[unquote(address.path[1:])]
        )
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-1] if not address.query and store.cuts and store.cuts.pop() else body)


@pytest.fixture
def store(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.objects, server.hosts, server.cuts = {}, set(), []
        given = {"STORAGE": "obs", "ADDRESS": "obs://code/a/", "BUCKET": "code", "KEY": "a/", "REGION": ""}
        given |= {"ENDPOINT": f"http://localhost:{server.server_port}", "ADDRESSING": "virtual"}
        for name, value in (given | {"ACCESS_KEY": "k", "SECRET_KEY": "s", "DIGEST": "0" * 64}).items():
            monkeypatch.setenv(f"CODE_{name}", value)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "none.invalid")
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_virtual_host_bucket_is_fetched_despite_folder_markers_and_a_broken_reply(store, tmp_path):
    store.objects = {"a/": b"", "a/empty/": b"", "a/lib": b"", "a/lib/run": b"#!/bin/sh"}
    store.cuts = [True]
    bucket.fetch_folder(tmp_path)
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")) == [
        "empty",
        "lib",
        "lib/run",
    ]
    assert (tmp_path / "lib/run").read_bytes() == b"#!/bin/sh"
    assert (tmp_path / "lib/run").stat().st_mode & 0o100
    assert store.hosts == {f"code.localhost:{store.server_port}"}


def test_a_bad_folder_is_refused_before_anything_is_written(store, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "MAX_FILES", 2)
    monkeypatch.setattr(bucket, "MAX_FOLDERS", 2)
    for keys, message in [
        (["a/fine", "a/../b"], "“a/../b” in obs://code/a/ may not contain"),
        (["a/"], "obs://code/a/ does not exist, or is empty"),
        (["a/1", "a/2", "a/3"], "more than 2 files"),
        (["a/1/2/3/file"], "more than 2 folders"),
    ]:
        store.objects = dict.fromkeys(keys, b"x")
        with pytest.raises(FetchError, match=message):
            bucket.fetch_folder(tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_upload_that_was_changed_in_the_bucket_is_not_unpacked(store, tmp_path):
    store.objects = {"a/": b"other bytes"}
    with pytest.raises(FetchError, match="is not what was uploaded"):
        bucket.fetch_archive(tmp_path / "code")
