import socket
import ssl
from http import HTTPStatus

import orjson

from core.languages import gettext as _

NOT_READY_STATUSES = {502, 503, 504}
LONGEST_RETRY_AFTER = 60


class ClusterError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Unreachable(ClusterError):
    """No usable answer came, so nothing is known about the request. Expired credentials count as this."""


class Throttled(Unreachable):
    """The API server is up, but has too many requests. It has not acted on this one."""

    def __init__(self, retry_after: str = "") -> None:
        super().__init__(_("The cluster has too many requests, and asks Trainshed to wait (HTTP 429)."))
        asked = float(retry_after) if retry_after.isdecimal() else 1  # A proxy may give a date, or nothing.
        self.retry_after = min(max(asked, 1), LONGEST_RETRY_AFTER)


class Refused(ClusterError):
    """The API server answered, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        # A conflict over a quota's count, a failing webhook, or a namespace too new to have its account.
        return self.status == 409 or self.status >= 500 or "error looking up service account" in self.message


def from_response(status: int, body: bytes, retry_after: str = "") -> ClusterError:
    if status == 401:
        return Unreachable(_("The cluster rejected the credentials: they are wrong or have expired."))
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Throttled(retry_after)
    if status in NOT_READY_STATUSES:
        return Unreachable(_("The cluster is not ready to answer (HTTP %(status)d).") % {"status": status})
    if status < 400:
        return Unreachable(_("The address answered with a redirect, which Trainshed does not follow."))
    try:
        return Refused(status, orjson.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return Refused(status, _("The server answered HTTP %(status)d.") % {"status": status})


def decode(body: bytes) -> dict:
    try:
        document = orjson.loads(body)
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise Unreachable(_("The address answers, but not as a Kubernetes API server."))
    return document


def from_transport(error: BaseException, host: str) -> Unreachable:
    """Name the operating system's error, which both HTTP libraries wrap.

    It is the part that an admin can act on.
    """
    untrusted = _("The certificate of %(host)s does not match the kubeconfig: %(reason)s.")
    sentences = [
        (ssl.SSLCertVerificationError, untrusted),
        (ssl.SSLError, _("The TLS handshake with %(host)s failed: check the port and the certificates.")),
        (socket.gaierror, _("The host name in %(host)s does not resolve.")),
        (ConnectionRefusedError, _("Nothing is listening at %(host)s.")),
        (TimeoutError, _("%(host)s did not answer in time.")),
    ]
    cause: BaseException | None = error
    while cause is not None:
        for kind, sentence in sentences:
            if isinstance(cause, kind):
                reason = getattr(getattr(cause, "certificate_error", cause), "verify_message", "")
                return Unreachable(sentence % {"host": host, "reason": reason.rstrip(".")})
        cause = cause.__cause__ or cause.__context__
    return Unreachable(_("The connection to %(host)s failed.") % {"host": host})
