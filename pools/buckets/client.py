import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import IO, TYPE_CHECKING, Any

from django.conf import settings

from core import certificates
from core.languages import gettext as _
from pools.buckets.errors import BucketError, NotFound, translated
from pools.models import Storage
from pools.models.storage import Addressing

if TYPE_CHECKING:
    from botocore.awsrequest import AWSRequest
    from mypy_boto3_s3 import S3Client

CHUNK_BYTES = 256 * 1024
PAGE_SIZE = 1000
_creating = threading.Lock()  # Clients may be shared between threads, but not created by several at once.


@dataclass(frozen=True)
class BucketFile:
    key: str
    size: int
    modified: datetime

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


@dataclass(frozen=True)
class Listing:
    folders: list[str]  # Whole prefixes, each ending with a slash.
    files: list[BucketFile]
    next: str  # The cursor of the next page, or empty.


class Bucket:
    """Blocking calls to one storage's bucket. They raise `BucketError`, and are not retried."""

    def __init__(self, storage: Storage, timeout: float = 5) -> None:
        self.storage = storage
        self.timeout = timeout

    def list(self, prefix: str, cursor: str = "", limit: int = PAGE_SIZE) -> Listing:
        """Return one page of what is directly in a folder."""
        # The first version of the listing call, since OBS has no other.
        reply = self._call("list_objects", prefix, Prefix=prefix, Marker=cursor, MaxKeys=limit, Delimiter="/")
        if "Name" not in reply:
            raise BucketError(_("The endpoint answers, but not as an S3 service."))
        files = [
            BucketFile(item["Key"], item["Size"], item["LastModified"]) for item in reply.get("Contents", [])
        ]
        folders = [item["Prefix"] for item in reply.get("CommonPrefixes", [])]
        # The reply's own NextMarker is optional, and SeaweedFS garbles it where names hold + or %.
        last = max([*folders, *(file.key for file in files)], default="") if reply.get("IsTruncated") else ""
        # Consoles mark a folder with an empty object whose key ends with a slash.
        return Listing(folders, [file for file in files if not file.key.endswith("/")], last)

    def stat(self, key: str) -> BucketFile:
        reply = self._call("head_object", key, Key=key)
        return BucketFile(key, reply["ContentLength"], reply["LastModified"])

    def read(self, key: str, limit: int | None = None, start: int = 0) -> Iterator[bytes]:
        """Return a file's chunks, up to `limit` bytes. A missing file raises here, before the first chunk."""
        part = {"Range": f"bytes={start}-"} if start else {}
        return self._chunks(key, self._call("get_object", key, Key=key, **part)["Body"], limit)

    def write(
        self, key: str, body: bytes | IO[bytes], content_type: str = "application/octet-stream"
    ) -> None:
        self._refuse_read_only()
        self._call("put_object", key, Key=key, Body=body, ContentType=content_type)

    def delete(self, key: str) -> None:
        self._refuse_read_only()
        self._call("delete_object", key, Key=key)

    def is_empty(self, prefix: str) -> bool:
        """Return whether a folder holds nothing. To S3 a missing folder is an empty one."""
        page = self.list(prefix, limit=3)
        return not (page.files or page.folders)

    def probe(self, prefix: str) -> None:
        """Raise unless a file can be written into the folder and read back."""
        key = f"{prefix}.trainshed-probe-{secrets.token_hex(4)}"
        self.write(key, b"probe")
        try:
            self.stat(key)
        finally:
            with suppress(BucketError):  # Keys that may not delete still do for logs.
                self.delete(key)

    def check_keys(self) -> None:
        try:
            self.list("", limit=1)
        except NotFound as error:
            raise BucketError(_("The endpoint answers, but not as an S3 service.")) from error

    def _chunks(self, key: str, body: Any, limit: int | None) -> Iterator[bytes]:
        with closing(body), translated(self.storage, key):
            while chunk := body.read(CHUNK_BYTES if limit is None else min(CHUNK_BYTES, limit)):
                yield chunk
                if limit is not None and not (limit := limit - len(chunk)):
                    return

    def _refuse_read_only(self) -> None:
        if self.storage.read_only:
            raise BucketError(_("The storage “%(storage)s” is read-only.") % {"storage": self.storage.name})

    def _call(self, operation: str, key: str, **arguments: Any) -> dict:
        storage = self.storage
        keys = storage.access_key, storage.secret_key, storage.session_token
        addressing = storage.addressing_at(storage.endpoint)
        with translated(storage, key):
            with _creating:
                client = _client(
                    storage.endpoint,
                    storage.bucket,
                    storage.region,
                    addressing,
                    storage.ca_certificate,
                    keys,
                    self.timeout,
                )
            return getattr(client, operation)(Bucket=storage.bucket, **arguments)


@lru_cache(maxsize=64)
def _client(
    endpoint: str,
    bucket: str,
    region: str,
    addressing: Any,
    authority: str,
    keys: tuple[str, str, str],
    timeout: float,
) -> "S3Client":
    import boto3  # It takes half a second, which a console without buckets never pays.
    from botocore.config import Config

    config = Config(
        signature_version="s3v4",
        s3={"addressing_style": "path" if addressing == Addressing.DOMAIN else addressing},
        connect_timeout=timeout,
        read_timeout=timeout,
        retries={"total_max_attempts": 1},
        # OBS, OSS and older MinIO refuse the checksum trailers that boto3 sends by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        region_name=region or "us-east-1",
        aws_access_key_id=keys[0],
        aws_secret_access_key=keys[1],
        aws_session_token=keys[2] or None,
        verify=certificates.bundle(authority, settings.CA_BUNDLES_DIR) if authority else None,
        config=config,
    )
    if addressing == Addressing.DOMAIN:
        client.meta.events.register("before-sign.s3", partial(_leave_out_bucket, endpoint, bucket))
    return client


def _leave_out_bucket(endpoint: str, bucket: str, request: "AWSRequest", **_event: Any) -> None:
    """Address a bucket by its own domain, for which boto3 has no setting."""
    rest = str(request.url).removeprefix(f"{endpoint}/{bucket}").removeprefix("/")
    request.url = f"{endpoint}/{rest}"
