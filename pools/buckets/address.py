import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.utils.translation import gettext as _

from accounts.models import Workspace
from pools.buckets.client import Bucket
from pools.buckets.errors import BucketError
from pools.models import Pool, Storage
from pools.models.storage import StorageType

ADDRESS = re.compile(r"(s3|obs|oss)://([^/]+)(.*)", re.IGNORECASE | re.DOTALL)
MAX_KEY_BYTES = 900  # S3 allows 1,024, and files go inside the folder.


@dataclass(frozen=True)
class Folder:
    storage: Storage
    prefix: str  # Empty for the whole bucket; otherwise it ends with a slash.

    @property
    def address(self) -> str:
        return self.storage.location + self.prefix

    def bucket(self, timeout: float = 5) -> Bucket:
        return Bucket(self.storage, timeout)


def locate(address: str, pool: Pool | str, workspace: Workspace | int) -> Folder:
    """The folder that an address names, in a bucket granted to the workspace. No network call."""
    match = ADDRESS.fullmatch(address.strip())
    if not match:
        raise BucketError(_("Write a bucket folder as s3://BUCKET/FOLDER, or with obs:// or oss://."))
    scheme, name, prefix = match[1].lower(), match[2].lower(), clean_prefix(match[3])
    buckets = Storage.objects.filter(pool__name=str(pool), workspaces=workspace, type=StorageType.BUCKET)
    named = [storage for storage in buckets if name in _names(storage)]
    if not named:
        message = _("No bucket “%(bucket).80s” is granted to this workspace in the pool %(pool)s.")
        raise BucketError(message % {"bucket": match[2], "pool": pool})
    return Folder(min(named, key=lambda storage: (storage.scheme != scheme, storage.read_only)), prefix)


def clean_prefix(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or re.search(r"[\0-\x1f\ud800-\udfff]", path):
        raise BucketError(_("A bucket folder cannot contain “..” or control characters."))
    if len(path.encode()) > MAX_KEY_BYTES:
        raise BucketError(_("A folder's path can be at most %(limit)d bytes.") % {"limit": MAX_KEY_BYTES})
    return "".join(f"{part}/" for part in parts)


def _names(storage: Storage) -> tuple[str, str]:
    """Alibaba's console writes the endpoint into the address: oss://BUCKET.ENDPOINT/FOLDER."""
    return storage.bucket.lower(), f"{storage.bucket}.{urlsplit(storage.endpoint).hostname}".lower()
