import pytest

from pools.buckets import Bucket, BucketError, NotFound
from pools.models import Storage
from tests.pools.factories import make_pool


@pytest.fixture
def fields(s3):
    keys = {"access_key": s3.key, "secret_key": s3.secret}
    return {"name": "s", "type": "bucket", "bucket": s3.bucket, "endpoint": s3.endpoint} | keys


@pytest.mark.parametrize("wrong", ["access_key", "secret_key", "bucket"])
def test_a_wrong_key_or_bucket_is_named(api, fields, wrong):
    make_pool()
    reply = api.post("/api/v1/pools/gpu/storage/", fields | {wrong: "wrong"})
    assert [error["field"] for error in reply.json()["errors"]] == [wrong]


def test_folders_with_any_name_are_listed_page_by_page(fields, s3):
    bucket, folder = Bucket(Storage(**fields), timeout=60), "训练 a+b%20/"
    s3.client.put_object(Bucket=s3.bucket, Key=f"{folder}empty/")
    for name in ("1 一.txt", "2+二.txt", "sub/3.txt", "z.txt"):
        bucket.write(folder + name, name.encode())
    pages = [bucket.list(folder, limit=2)]
    while pages[-1].next:
        pages.append(bucket.list(folder, pages[-1].next, limit=2))
    assert [file.name for page in pages for file in page.files] == ["1 一.txt", "2+二.txt", "z.txt"]
    assert [name for page in pages for name in page.folders] == [f"{folder}empty/", f"{folder}sub/"]

    assert b"".join(bucket.read(f"{folder}sub/3.txt", limit=3)) == b"sub"
    assert bucket.is_empty(f"{folder}empty/") and not bucket.is_empty(folder)
    with pytest.raises(NotFound, match="absent does not exist"):
        bucket.read(f"{folder}absent")


def test_a_probe_leaves_nothing_and_respects_read_only(fields):
    bucket = Bucket(Storage(**fields), timeout=60)
    bucket.probe("logs/")
    assert bucket.is_empty("logs/")
    with pytest.raises(BucketError, match="read-only"):
        Bucket(Storage(**fields, read_only=True)).probe("logs/")
