"""Keeps uploads for as long as a job or a template names them."""

import hashlib
import logging
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Workspace
from core.disk import remove_tree, require_room
from core.resilience import logging_errors
from jobs.files.archives import repack
from jobs.files.entries import refusal
from jobs.models import Job, JobTemplate, Upload
from pools.buckets import Bucket, BucketError, NotFound

logger = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 256 * 1024**2
KEEP_UNUSED = timedelta(days=7)
KEEP_DRAFTS = timedelta(minutes=10)  # After their last write.
TOP_NAMES = 8


def check_size(name: str, size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        message = _("“%(name)s” is larger than %(limit)d MiB. Mount data instead.")
        raise refusal(message, name=name, limit=MAX_UPLOAD_BYTES // 1024**2)


def store(workspace: Workspace, name: str, file: IO[bytes], size: int, unwrap: bool = True) -> Upload:
    """Store an upload. Raises ValidationError, or OSError if the disk is full, and then keeps nothing."""
    check_size(name, size)
    Upload.folder().mkdir(parents=True, exist_ok=True)
    require_room(Upload.folder(), size)
    sent_as = _request_digest(name, hashlib.file_digest(file, "sha256").hexdigest(), unwrap)  # type: ignore[call-overload]
    file.seek(0)
    with tempfile.TemporaryFile(dir=Upload.folder()) as packed:  # It has no name, so a kill leaves nothing.
        paths = [entry.path for entry in repack(name, file, packed, unwrap) if entry.kind != "folder"]
        packed_size = packed.tell()
        packed.seek(0)
        digest = hashlib.file_digest(packed, "sha256").hexdigest()
        tops = sorted({"".join(path.partition("/")[:2]) for path in paths})
        fields = {
            "workspace": workspace,
            "name": name[:200],
            "digest": digest,
            "sent_as": sent_as,
            "size": packed_size,
            "file_count": len(paths),
            "top_names": [*tops[:TOP_NAMES], "…"] if len(tops) > TOP_NAMES else tops,
            "wanted_at": timezone.now(),
        }
        upload_id = hashlib.sha256(f"{workspace.pk} {digest}".encode()).hexdigest()[:32]
        require_room(Upload.folder(), packed_size)
        with _draft_of(packed) as draft:
            upload, _new = Upload.objects.update_or_create(pk=upload_id, defaults=fields)
            draft.replace(upload.path)
    return upload


def reuse(workspace: Workspace, name: str, sha256: str, unwrap: bool) -> Upload | None:
    """Return what `store` would make of a file, if the workspace has that, and keep it for another week."""
    same = workspace.uploads.filter(sent_as=_request_digest(name, sha256, unwrap))
    same.update(wanted_at=timezone.now())
    return next((upload for upload in same if upload.path.exists()), None)


def _request_digest(name: str, sha256: str, unwrap: bool) -> str:
    return hashlib.sha256(f"{sha256} {unwrap} {name}".encode(errors="replace")).hexdigest()


@contextmanager
def _draft_of(content: IO[bytes]) -> Iterator[Path]:
    """Yield a synced copy with a name, and remove it unless it was renamed."""
    content.seek(0)
    draft = Upload.folder() / f"tmp{uuid.uuid4().hex}"
    try:
        with draft.open("wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def copy_to(upload: Upload, bucket: Bucket) -> None:
    upload.copies.add(bucket.storage)
    with suppress(NotFound):
        if bucket.stat(upload.bucket_key).size == upload.size:
            return
    with upload.path.open("rb") as content:
        bucket.write(upload.bucket_key, content)


def remove_unused() -> None:
    """Remove the uploads that nothing names, and the temporary files of those that were interrupted."""
    now = timezone.now()
    due = Upload.objects.filter(wanted_at__lt=now - KEEP_UNUSED)
    for upload_id in due.values_list("pk", flat=True):
        with logging_errors("Upload %s could not be removed", upload_id):
            _remove_unless_named(due.filter(pk=upload_id))
    for path in Upload.folder().glob("tmp*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < (now - KEEP_DRAFTS).timestamp():
                remove_tree(path)


def _remove_unless_named(due: QuerySet[Upload]) -> None:
    if not (upload := due.first()):
        return
    naming = {"workspace": upload.workspace_id, "spec__icontains": upload.pk}
    if Job.objects.filter(**naming).exists() or JobTemplate.objects.filter(**naming).exists():
        due.update(wanted_at=timezone.now())  # It is checked again a week later.
        return
    for storage in upload.copies.all():
        try:
            Bucket(storage).delete(upload.bucket_key)
        except BucketError as failure:
            logger.warning("Left %s in its bucket: %s", upload.bucket_key, failure.message)
    due.delete()  # Unless the same content was uploaded again meanwhile.
