"""The bucket that holds ended jobs' logs, if the console has one.

It imports the bucket client late, since that needs Django's tables and the rest of the store does not.
"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.utils.translation import gettext as _

from core.resilience import Unavailable

if TYPE_CHECKING:
    from pools.buckets import Bucket

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15


def log_bucket() -> "Bucket | None":
    from pools.buckets import Bucket
    from pools.models import Storage

    if not settings.LOG_BUCKET:
        return None
    storage = Storage(name="TRAINSHED_LOG_BUCKET", type="bucket", **settings.LOG_BUCKET.storage)
    return Bucket(storage, TIMEOUT_SECONDS)


def key_of(directory: Path, first: int) -> str:
    """Return a segment's key. It is stored nowhere, so the objects can be moved to another bucket."""
    assert settings.LOG_BUCKET
    return f"{settings.LOG_BUCKET.prefix}{directory.parent.stem}/{directory.name}/{first:012}.packed"


def fetch(directory: Path, first: int) -> bytes:
    """Return a packed segment. Raises `Unavailable`."""
    from pools.buckets import BucketError

    if not (bucket := log_bucket()):
        raise Unavailable(_("This log was moved to a bucket that is no longer set. Ask a site admin."))
    try:
        return b"".join(bucket.read(key_of(directory, first)))
    except BucketError as error:
        logger.warning("The log in %s cannot be read from its bucket: %s", directory, error)
        raise Unavailable(_("This log is in the console’s bucket, which cannot be read now.")) from error
