"""Keeps uploads for as long as a job or a template names them."""

import hashlib
import logging
import tempfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.files.archives import repack
from jobs.files.entries import refusal
from jobs.files.models import Upload
from jobs.models import Job, JobTemplate
from pools.buckets import Bucket, BucketError, NotFound

logger = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 256 * 1024**2
KEEP_UNUSED = timedelta(days=7)
TOP_NAMES = 8


def store(workspace: Workspace, name: str, file: IO[bytes], size: int, unwrap: bool = True) -> Upload:
    """Raises ValidationError, and then keeps nothing."""
    if size > MAX_UPLOAD_BYTES:
        message = _("“%(name)s” is larger than %(limit)d MiB. Mount data instead.")
        raise refusal(message, name=name, limit=MAX_UPLOAD_BYTES // 1024**2)
    Upload.folder().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=Upload.folder()) as scratch,
        Path(scratch, "new").open("w+b") as packed,
    ):
        entries = repack(name, file, packed, unwrap)
        packed_size = packed.tell()
        packed.seek(0)
        digest = hashlib.file_digest(packed, "sha256").hexdigest()
        tops = {"".join(entry.path.partition("/")[:2]) for entry in entries if entry.kind != "folder"}
        fields = {
            "workspace": workspace,
            "name": name[:200],
            "digest": digest,
            "size": packed_size,
            "file_count": sum(entry.kind != "folder" for entry in entries),
            "top_names": sorted(tops)[:TOP_NAMES] + ["…"] * (len(tops) > TOP_NAMES),
            "wanted_at": timezone.now(),
        }
        upload_id = hashlib.sha256(f"{workspace.pk} {digest}".encode()).hexdigest()[:32]
        upload, _new = Upload.objects.update_or_create(pk=upload_id, defaults=fields)
        Path(packed.name).replace(upload.path)
    return upload


def copy_to(upload: Upload, bucket: Bucket) -> None:
    upload.copies.add(bucket.storage)
    with suppress(NotFound):
        if bucket.stat(upload.bucket_key).size == upload.size:
            return
    with upload.path.open("rb") as content:
        bucket.write(upload.bucket_key, content)


def remove_unused() -> None:
    """An upload that is still named is looked at again a week later."""
    now = timezone.now()
    due = Upload.objects.filter(wanted_at__lt=now - KEEP_UNUSED)
    for upload in due:
        naming = {"workspace": upload.workspace_id, "spec__icontains": upload.pk}
        if Job.objects.filter(**naming).exists() or JobTemplate.objects.filter(**naming).exists():
            due.filter(pk=upload.pk).update(wanted_at=now)
            continue
        for storage in upload.copies.all():
            try:
                Bucket(storage).delete(upload.bucket_key)
            except BucketError as failure:
                logger.warning("Left %s in its bucket: %s", upload.bucket_key, failure.message)
        due.filter(pk=upload.pk).delete()  # Unless the same content was uploaded again meanwhile.
