import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError
from urllib3.util.ssl_match_hostname import CertificateError

from core.languages import gettext as _
from pools.models import Storage
from pools.models.storage import Addressing

UNKNOWN_ISSUER = (2, 18, 19, 20, 21)  # OpenSSL's codes.
PATH_REFUSALS = (
    "SecondLevelDomainForbidden",
    "VirtualHostDomainRequired",
    "PathStyleDomainForbidden",
    "InvalidPathAccess",
)
TOKEN_REFUSALS = (
    "ExpiredToken",
    "InvalidToken",
    "InvalidTokenId",
    "SecurityTokenExpired",
    "InvalidSecurityToken",
)
TEMPORARY_KEY_PREFIXES = ("ASIA", "STS.")  # Amazon's and Alibaba's.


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
        raise _from_reply(error, storage, names) from error
    except (BotoCoreError, ResponseParserError, ValueError) as error:
        raise _from_transport(error, storage, names) from error


def _from_transport(error: BaseException, storage: Storage, names: dict[str, str]) -> BucketUnreachable:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLError | socket.gaierror | CertificateError):
        cause = cause.__cause__ or cause.__context__
    code = getattr(cause, "verify_code", None)
    virtual = storage.addressing_at(storage.endpoint) == Addressing.VIRTUAL
    field = "endpoint"
    if code in UNKNOWN_ISSUER:
        field = "ca_certificate"
        message = _(
            "The certificate of the storage “%(storage)s” is from an unknown authority. "
            "Give the storage that authority's CA certificate."
        )
    elif isinstance(cause, CertificateError) and virtual:
        field = "addressing"
        message = _(
            "The certificate of the storage “%(storage)s” is not for the name %(bucket)s.ENDPOINT. "
            "Check the endpoint, or choose path addressing."
        )
    elif isinstance(cause, CertificateError):
        message = _("The certificate of the storage “%(storage)s” is for another name than its endpoint's.")
    elif isinstance(cause, ssl.SSLCertVerificationError):
        names = names | {"reason": cause.verify_message}
        message = _("The certificate of the storage “%(storage)s” is not valid: %(reason)s.")
    elif isinstance(cause, ssl.SSLError):
        message = _("The TLS handshake with the storage “%(storage)s” failed. Its port may be for http://.")
    elif cause and virtual:
        message = _(
            "The name %(bucket)s.ENDPOINT of the storage “%(storage)s” does not resolve. "
            "Check the endpoint, or choose path addressing."
        )
    elif cause:
        message = _("The endpoint of the storage “%(storage)s” has a name that does not resolve.")
    else:
        message = _("The storage “%(storage)s” does not answer at its endpoint.")
    return BucketUnreachable(message % names, field)


def _from_reply(error: ClientError, storage: Storage, names: dict[str, str]) -> BucketError:
    code = error.response.get("Error", {}).get("Code", "")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if code in TOKEN_REFUSALS or (code == "InvalidAccessKeyId" and storage.session_token):
        message = _("The temporary keys of the storage “%(storage)s” have expired, or are wrong.")
        return BucketError(message % names, "session_token")
    if code == "InvalidAccessKeyId" and storage.access_key.startswith(TEMPORARY_KEY_PREFIXES):
        message = _("The keys of the storage “%(storage)s” are temporary ones, and need their session token.")
        return BucketError(message % names, "session_token")
    if code == "PublicEndpointForbidden":
        message = _(
            "OSS does not let this account use the public endpoint of “%(bucket)s”. Inside Alibaba Cloud, "
            "use the region's internal endpoint. Elsewhere, bind a custom domain to the bucket, and use that "
            "with custom-domain addressing."
        )
        return BucketError(message % names)
    if code == "InvalidAccessKeyId":
        return BucketError(_("The access key of the storage “%(storage)s” is wrong.") % names, "access_key")
    if code == "SignatureDoesNotMatch":
        return BucketError(_("The secret key of the storage “%(storage)s” is wrong.") % names, "secret_key")
    if code == "NoSuchBucket":
        return BucketError(_("There is no bucket “%(bucket)s” at the endpoint.") % names, "bucket")
    if code in PATH_REFUSALS:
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
