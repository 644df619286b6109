import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from accounts.models import Workspace
from core.languages import gettext as _
from pools.buckets.client import Bucket
from pools.buckets.errors import BucketError
from pools.models import Grant, Pool, Storage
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


def homes(pool: Pool | str, workspace: Workspace | int, granted_folder: str | None = None) -> list[Folder]:
    """Return all that the workspace has of each of its buckets. The default folder is its grant's now."""
    if granted_folder is None:
        grant = Grant.objects.filter(pool__name=str(pool), workspace=workspace).first()
        granted_folder = grant.folder if grant else ""
    buckets = Storage.objects.filter(pool__name=str(pool), workspaces=workspace, type=StorageType.BUCKET)
    return [Folder(storage, clean_prefix(storage.folder_for(granted_folder))) for storage in buckets]


def locate(
    address: str, pool: Pool | str, workspace: Workspace | int, granted_folder: str | None = None
) -> Folder:
    """Return the folder that an address names, within the workspace's `homes`. No network call."""
    match = ADDRESS.fullmatch(address.strip())
    if not match:
        raise BucketError(_("Write a bucket folder as s3://BUCKET/FOLDER, or with obs:// or oss://."))
    scheme, name, prefix = match[1].lower(), match[2].lower(), clean_prefix(match[3])
    named = [home for home in homes(pool, workspace, granted_folder) if name in _names(home.storage)]
    if not named:
        message = _("No bucket “%(bucket).80s” is granted to this workspace in the pool %(pool)s.")
        raise BucketError(message % {"bucket": match[2], "pool": pool})
    allowed = [home.storage for home in named if prefix.startswith(home.prefix)]
    if not allowed:
        message = _("In this bucket, the workspace may use only %(address)s and what lies below it.")
        raise BucketError(message % {"address": named[0].address})
    return Folder(min(allowed, key=lambda storage: (storage.scheme != scheme, storage.read_only)), prefix)


def clean_prefix(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or re.search(r"[\0-\x1f\ud800-\udfff]", path):
        raise BucketError(_("A bucket folder cannot contain “..” or control characters."))
    if len(path.encode()) > MAX_KEY_BYTES:
        raise BucketError(_("A folder's path can be at most %(limit)d bytes.") % {"limit": MAX_KEY_BYTES})
    return "".join(f"{part}/" for part in parts)


def _names(storage: Storage) -> tuple[str, str]:
    # Alibaba's console writes the endpoint into the address: oss://BUCKET.ENDPOINT/FOLDER.
    return storage.bucket.lower(), f"{storage.bucket}.{urlsplit(storage.endpoint).hostname}".lower()
