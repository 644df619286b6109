"""S3-compatible buckets: from an address to a granted storage, and the calls that Trainshed makes to it."""

from pools.buckets.address import Folder, locate
from pools.buckets.client import Bucket, File, Listing
from pools.buckets.errors import BucketError, BucketUnreachable, NotFound

__all__ = ["Bucket", "BucketError", "BucketUnreachable", "File", "Folder", "Listing", "NotFound", "locate"]
