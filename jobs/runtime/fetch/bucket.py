"""A bucket folder, or the copy of a large upload that the console put in a bucket."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import boto3
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, SSLError
from urllib3.exceptions import HTTPError

from . import FetchError, add_folders, say
from . import gettext_noop as _

MAX_FILES = MAX_FOLDERS = 100_000
MAX_BYTES = 10 * 1024**3
THREADS = 16
TRIES = 3
OWN_PREFIX = ".trainshed/"
# Buckets keep no file modes, so a program is known by its first bytes.
PROGRAM_MARKS = (b"#!", b"\x7fELF")
EXPIRED = _("The temporary keys of the storage “%(storage)s” have expired, or are wrong.")
NEEDS_VIRTUAL_HOST = _("The bucket “%(bucket)s” needs virtual-host addressing.")
REFUSALS = {
    **dict.fromkeys(("ExpiredToken", "InvalidToken", "InvalidTokenId"), EXPIRED),
    **dict.fromkeys(("SecurityTokenExpired", "InvalidSecurityToken"), EXPIRED),
    **dict.fromkeys(("SecondLevelDomainForbidden", "VirtualHostDomainRequired"), NEEDS_VIRTUAL_HOST),
    **dict.fromkeys(("PathStyleDomainForbidden", "InvalidPathAccess"), NEEDS_VIRTUAL_HOST),
    "PublicEndpointForbidden": _(
        "OSS does not let this account use the public endpoint %(endpoint)s. "
        "Give the storage “%(storage)s” the region's internal one as its in-cluster endpoint."
    ),
    "InvalidAccessKeyId": _("The access key of the storage “%(storage)s” is wrong."),
    "SignatureDoesNotMatch": _("The secret key of the storage “%(storage)s” is wrong."),
    "NoSuchBucket": _("There is no bucket “%(bucket)s” at %(endpoint)s."),
    "AccessDenied": _("The keys of the storage “%(storage)s” are not allowed to read %(address)s."),
}


class BucketReader:
    def __init__(self) -> None:
        given: Any = os.environ
        self.name, self.address, self.key = given["CODE_BUCKET"], given["CODE_ADDRESS"], given["CODE_KEY"]
        self.endpoint, own_domain = given["CODE_ENDPOINT"], given["CODE_ADDRESSING"] == "domain"
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=given["CODE_REGION"] or "us-east-1",
            aws_access_key_id=given["CODE_ACCESS_KEY"],
            aws_secret_access_key=given["CODE_SECRET_KEY"],
            aws_session_token=given.get("CODE_SESSION_TOKEN") or None,
            config=Config(
                signature_version="s3v4",
                s3={"addressing_style": "path" if own_domain else given["CODE_ADDRESSING"]},
                connect_timeout=10,
                retries={"mode": "standard", "max_attempts": 5},
                max_pool_connections=THREADS,
            ),
        )
        if own_domain:
            self.client.meta.events.register("before-sign.s3", self.leave_out_bucket)

    def leave_out_bucket(self, request: AWSRequest, **_event: Any) -> None:
        """Address the bucket by its own domain, for which boto3 has no setting."""
        rest = str(request.url).removeprefix(f"{self.endpoint}/{self.name}").removeprefix("/")
        request.url = f"{self.endpoint}/{rest}"

    def objects(self) -> Iterator[tuple[str, int]]:
        """Yield keys and sizes, by the first version of the call: OBS does not have the second."""
        pages = self.client.get_paginator("list_objects").paginate(Bucket=self.name, Prefix=self.key)
        with self.explained():
            for page in pages:
                yield from ((item["Key"], item["Size"]) for item in page.get("Contents", []))

    def download(self, key: str, path: Path) -> None:
        """Download an object. The client retries a request by itself, but not a reply that breaks off."""
        with self.explained(key):
            for tries_left in reversed(range(TRIES)):
                body = self.client.get_object(Bucket=self.name, Key=key)["Body"]
                try:
                    with closing(body), path.open("wb") as file:
                        file.writelines(body.iter_chunks(1024**2))
                    return
                except (BotoCoreError, HTTPError):
                    if not tries_left:
                        raise

    @contextmanager
    def explained(self, key: str = "") -> Iterator[None]:
        names = {
            "storage": os.environ["CODE_STORAGE"],
            "endpoint": self.endpoint,
            "bucket": self.name,
            "address": self.address + key.removeprefix(self.key),
        }
        try:
            yield
        except ClientError as error:
            # The service's own message may quote the access key.
            code = error.response.get("Error", {}).get("Code", "")
            sentence = REFUSALS.get(code, _("The storage “%(storage)s” answered “%(code)s” for %(address)s."))
            if code == "InvalidAccessKeyId" and os.environ.get("CODE_SESSION_TOKEN"):
                sentence = EXPIRED
            raise FetchError(sentence, code=code, **names) from error
        except SSLError as error:
            sentence = _(
                "TLS to the storage “%(storage)s” at %(endpoint)s failed. "
                "Check its endpoints and its CA certificate. The cause: %(cause)s"
            )
            raise FetchError(sentence, cause=str(error.kwargs["error"])[:300], **names) from error
        except (BotoCoreError, HTTPError) as error:
            sentence = _("The storage “%(storage)s” does not answer at %(endpoint)s.")
            raise FetchError(sentence, **names) from error


def fetch_folder(folder: Path) -> None:
    bucket = BucketReader()
    say(f"Fetching {bucket.address}")
    files, empty, total = {}, set(), 0
    folders: set[str] = set()
    for key, size in bucket.objects():
        parts = [part for part in key.removeprefix(bucket.key).split("/") if part not in ("", ".")]
        if ".." in parts:
            sentence = _("The path “%(path)s” in %(address)s may not contain “..”.")
            raise FetchError(sentence, path=key, address=bucket.address)
        if parts and not key.startswith(OWN_PREFIX):
            files[key] = folder.joinpath(*parts)
            total += size
            empty.update([] if size else [key])
            add_folders(folders, "/".join(parts[:-1]))
        if len(folders) > MAX_FOLDERS:
            sentence = _("%(address)s holds more than %(folders)s folders, the limit for a code directory.")
            raise FetchError(sentence, address=bucket.address, folders=f"{MAX_FOLDERS:,}")
        if len(files) > MAX_FILES or total > MAX_BYTES:
            sentence = _(
                "%(address)s holds more than %(files)s files or %(size)s GiB, "
                "the limit for a code directory. Mount data instead."
            )
            raise FetchError(sentence, address=bucket.address, files=f"{MAX_FILES:,}", size=MAX_BYTES >> 30)
    if not files:
        raise FetchError(_("The folder %(address)s does not exist, or is empty."), address=bucket.address)
    for key, path in files.items():
        (path if key.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)

    def download(key: str) -> None:
        if key in empty:
            files[key].touch()
            return
        bucket.download(key, files[key])
        with files[key].open("rb") as file:
            if file.read(4).startswith(PROGRAM_MARKS):
                files[key].chmod(0o755)

    # Some tools mark a folder with an object of the folder's own name.
    keys = [key for key, path in files.items() if not path.is_dir()]
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(download, keys))
    say(f"Fetched {len(keys):,} files, {total:,} bytes.")


def fetch_archive(folder: Path) -> None:
    bucket, archive = BucketReader(), folder.with_name("upload.tar.gz")
    say(f"Fetching the upload from {bucket.address}")
    bucket.download(bucket.key, archive)
    # The console checked every path in it, which holds only for these very bytes.
    with archive.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != os.environ["CODE_DIGEST"]:
            sentence = _("%(address)s is not what was uploaded. Delete it, and run the job again.")
            raise FetchError(sentence, address=bucket.address)
    shutil.unpack_archive(archive, folder)
    archive.unlink()
