"""The console gives a browser a ticket, which the port's host swaps once for a cookie of its own."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest
from django.utils import timezone

from accounts.models import User
from jobs.models import Job, PortSession
from jobs.models.access import may_enter, visible_jobs
from jobs.web.ports.hosts import PortName

TICKET_LIFE = timedelta(minutes=1)


@dataclass(frozen=True)
class Visitor:
    user: User
    job: Job


def issue_ticket(session_key: str, port: PortName) -> str:
    """The caller has checked that the session's user may enter the job."""
    PortSession.objects.filter(
        session=session_key, redeemed=False, created_at__lt=timezone.now() - TICKET_LIFE
    ).delete()
    ticket = secrets.token_urlsafe(32)
    PortSession.objects.create(session_id=session_key, **_columns(port, ticket))
    return ticket


def redeem(ticket: str, port: PortName) -> str | None:
    """Return the cookie's value, or None if the ticket is used, too old or another port's."""
    cookie = secrets.token_urlsafe(32)
    unused = PortSession.objects.filter(
        **_columns(port, ticket), redeemed=False, created_at__gte=timezone.now() - TICKET_LIFE
    )
    return cookie if unused.update(digest=_digest(cookie), redeemed=True) else None


def find_visitor(cookie: str, port: PortName) -> Visitor | None:
    """Return whose cookie this is, if they are still signed in and may still enter the job."""
    found = PortSession.objects.filter(**_columns(port, cookie), redeemed=True)
    session_key = found.values_list("session", flat=True).first() if cookie else None
    if session_key is None:
        return None
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    user = get_user(request)
    if not isinstance(user, User) or not user.is_active:
        return None
    job = visible_jobs(user).defer("secrets").filter(pk=port.job_id).first()
    return Visitor(user, job) if job and may_enter(user, job) else None


def _columns(port: PortName, secret: str) -> dict[str, str | int]:
    return {"job_id": port.job_id, "rank": port.rank, "port_name": port.name, "digest": _digest(secret)}


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
