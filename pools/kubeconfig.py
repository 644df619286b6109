"""Reads an uploaded kubeconfig.

What is stored is built afresh from a list of known fields, so nothing in an upload can run a command or
read a file on the server.
"""

import base64
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from core import yaml_text
from pools.validators import clean_url

PLUGIN_REFUSED = "plugin"
FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Kubeconfig:
    text: str
    namespace: str


def read_kubeconfig(text: str) -> Kubeconfig:
    document = yaml_text.load(text)
    if not isinstance(document, dict) or not document.get("clusters"):
        raise ValidationError(_("This is not a kubeconfig: it lists no clusters."))
    context = _entry(document, "context", document.get("current-context"))
    cluster = _entry(document, "cluster", context.get("cluster"))
    user = _entry(document, "user", context.get("user"))
    _refuse_what_is_not_inline(cluster | user)
    kept = {
        "current-context": "pool",
        "contexts": [{"name": "pool", "context": {"cluster": "pool", "user": "pool"}}],
        "clusters": [{"name": "pool", "cluster": _cluster(cluster)}],
        "users": [{"name": "pool", "user": _user(user)}],
    }
    return Kubeconfig(json.dumps(kept), _text(context, "namespace"))


def expiry(stored: str) -> datetime | None:
    """Return when the credentials kept from an upload run out, if they say."""
    user = json.loads(stored)["users"][0]["user"]
    if certificate := user.get("client-certificate-data"):
        return _pem(certificate, "client-certificate-data").not_valid_after_utc
    try:
        claims = json.loads(base64.urlsafe_b64decode(user["token"].split(".")[1] + "=="))
        return datetime.fromtimestamp(claims["exp"], UTC)
    except (LookupError, ValueError, TypeError, OverflowError):
        return None  # Only a JSON Web Token has claims.


def _entry(document: dict, kind: str, name: Any) -> dict:
    """Return the named cluster, user or context; with no name, the only one."""
    listed = document.get(f"{kind}s")
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    if not entries:
        raise ValidationError(_("The kubeconfig has nothing under “%(section)s”.") % {"section": f"{kind}s"})
    if not isinstance(name, str | int) or name == "":
        if len(entries) > 1:
            message = _("The kubeconfig has several “%(section)s”, and its current-context chooses none.")
            raise ValidationError(message % {"section": f"{kind}s"})
        name = entries[0].get("name")
    for entry in entries:
        if entry.get("name") == name and isinstance(entry.get(kind), dict):
            return entry[kind]
    message = _("The kubeconfig names the %(kind)s “%(name).80s”, but does not define it.")
    raise ValidationError(message % {"kind": kind, "name": name})


def _refuse_what_is_not_inline(fields: dict) -> None:
    for key in ("exec", "auth-provider"):
        if fields.get(key):
            message = _(
                "This kubeconfig signs in through “%(key)s”, as those of EKS, GKE and AKS do, and an upload "
                "may not run programs on the server. Use the RBAC manifest and its commands to make one "
                "with a token."
            )
            raise ValidationError(message % {"key": key}, code=PLUGIN_REFUSED)
    for key in FILE_FIELDS:
        if fields.get(key):
            message = _(
                "“%(key)s” names a file, and an upload must hold its credentials itself. "
                "“kubectl config view --minify --flatten” prints a kubeconfig that does."
            )
            raise ValidationError(message % {"key": key})
    if fields.get("as"):
        raise ValidationError(_("This kubeconfig impersonates another user (“as”), which is not supported."))


def _cluster(cluster: dict) -> dict:
    kept: dict[str, Any] = {"server": _url(cluster, "server")}
    if _text(cluster, "proxy-url"):
        kept["proxy-url"] = _url(cluster, "proxy-url")
    if name := _text(cluster, "tls-server-name"):
        kept["tls-server-name"] = name
    if _text(cluster, "insecure-skip-tls-verify").lower() == "true":
        kept["insecure-skip-tls-verify"] = True
    if authority := _text(cluster, "certificate-authority-data"):
        _pem(authority, "certificate-authority-data")
        kept["certificate-authority-data"] = authority
    return kept


def _user(user: dict) -> dict:
    kept = {}
    if token := _text(user, "token"):
        if not re.fullmatch(r"[!-~]+", token) or token == "REDACTED":
            raise ValidationError(_damaged("token"))
        kept["token"] = token
    certificate, key = _text(user, "client-certificate-data"), _text(user, "client-key-data")
    if certificate or key:
        _check_client_certificate(_pem(certificate, "client-certificate-data"), _pem(key, "client-key-data"))
        kept |= {"client-certificate-data": certificate, "client-key-data": key}
    if _text(user, "username") and _text(user, "password"):
        kept |= {"username": _text(user, "username"), "password": _text(user, "password")}
    if not kept:
        raise ValidationError(_("The kubeconfig's user has neither a token nor a client certificate."))
    return kept


def _check_client_certificate(certificate: x509.Certificate, key: Any) -> None:
    if certificate.public_key() != key.public_key():
        raise ValidationError(_("The client key does not belong to the client certificate."))
    if certificate.not_valid_after_utc < timezone.now():
        message = _("The client certificate expired on %(date)s.")
        raise ValidationError(message % {"date": certificate.not_valid_after_utc.date()})


def _pem(encoded: str, key: str) -> Any:
    try:
        pem = base64.b64decode(encoded)
        if key == "client-key-data":
            return load_pem_private_key(pem, password=None)
        return x509.load_pem_x509_certificates(pem)[0]
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValidationError(_damaged(key)) from None


def _damaged(key: str) -> str:
    message = _(
        "“%(key)s” is missing, cut short or blanked out. “kubectl config view --raw” prints it whole."
    )
    return message % {"key": key}


def _url(fields: dict, key: str) -> str:
    try:
        return clean_url(_text(fields, key), with_user=key == "proxy-url")
    except ValidationError:
        message = _("“%(key)s” in the kubeconfig must be an address such as https://host:6443.")
        raise ValidationError(message % {"key": key}) from None


def _text(fields: dict, key: str) -> str:
    value = fields.get(key)
    return str(value).strip() if isinstance(value, str | int) else ""
