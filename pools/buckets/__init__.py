"""S3-compatible buckets: from an address to a granted storage, and the calls that Trainshed makes to it."""

from pools.buckets.address import Folder, homes, locate
from pools.buckets.client import Bucket, BucketFile, Listing
from pools.buckets.errors import BucketError, BucketUnreachable, NotFound
