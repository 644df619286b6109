import socket
import ssl

import orjson
from django.utils.translation import gettext as _

BUSY_STATUSES = {429, 502, 503, 504}


class ClusterError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Unreachable(ClusterError):
    """No usable answer came, so nothing is known about the request. Expired credentials count as this."""


class Refused(ClusterError):
    """The API server answered, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def from_response(status: int, body: bytes) -> ClusterError:
    if status == 401:
        return Unreachable(_("The cluster rejected the credentials: they are wrong or have expired."))
    if status in BUSY_STATUSES:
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
    """Both HTTP libraries wrap the operating system's error, which is the part an admin can act on."""
    sentences = [
        (ssl.SSLCertVerificationError, _("The certificate of %(host)s does not match the kubeconfig.")),
        (ssl.SSLError, _("The TLS handshake with %(host)s failed: check the port and the certificates.")),
        (socket.gaierror, _("The host name in %(host)s does not resolve.")),
        (ConnectionRefusedError, _("Nothing is listening at %(host)s.")),
        (TimeoutError, _("%(host)s did not answer in time.")),
    ]
    cause: BaseException | None = error
    while cause is not None:
        for kind, sentence in sentences:
            if isinstance(cause, kind):
                return Unreachable(sentence % {"host": host})
        cause = cause.__cause__ or cause.__context__
    return Unreachable(_("The connection to %(host)s failed.") % {"host": host})
