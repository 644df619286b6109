from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError
from django.utils.translation import gettext as _

from pools.models import Storage


class BucketError(Exception):
    """`message` is a sentence for the user; `field` is the storage's setting that is most likely wrong."""

    def __init__(self, message: str, field: str = "endpoint") -> None:
        super().__init__(message)
        self.message = message
        self.field = field


class BucketUnreachable(BucketError):
    """No usable answer came. The same call may work later."""


class NotFound(BucketError):
    """The bucket is there, but the file or folder is not."""


@contextmanager
def translated(storage: Storage, key: str) -> Iterator[None]:
    names = {"storage": storage.name, "bucket": storage.bucket, "address": storage.location + key}
    try:
        yield
    except ClientError as error:
        raise _from_reply(error, names) from error
    except (BotoCoreError, ResponseParserError, ValueError) as error:
        message = _("The storage “%(storage)s” does not answer at its endpoint.")
        raise BucketUnreachable(message % names) from error


def _from_reply(error: ClientError, names: dict[str, str]) -> BucketError:
    code = error.response.get("Error", {}).get("Code", "")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if code == "InvalidAccessKeyId":
        return BucketError(_("The access key of the storage “%(storage)s” is wrong.") % names, "access_key")
    if code == "SignatureDoesNotMatch":
        return BucketError(_("The secret key of the storage “%(storage)s” is wrong.") % names, "secret_key")
    if code == "NoSuchBucket":
        return BucketError(_("There is no bucket “%(bucket)s” at the endpoint.") % names, "bucket")
    if code in ("SecondLevelDomainForbidden", "VirtualHostDomainRequired"):
        return BucketError(_("The bucket “%(bucket)s” needs virtual-host addressing.") % names, "addressing")
    if code in ("AuthorizationHeaderMalformed", "PermanentRedirect"):
        return BucketError(_("The bucket “%(bucket)s” is in another region.") % names, "region")
    if status == 404:
        return NotFound(_("%(address)s does not exist.") % names)
    if status == 403:
        message = _("The keys of the storage “%(storage)s” are not allowed to do this with %(address)s.")
        return BucketError(message % names, "access_key")
    kind = BucketUnreachable if status >= 500 or status == 429 else BucketError
    return kind(_("The storage “%(storage)s” answered “%(code)s”.") % (names | {"code": code or str(status)}))
