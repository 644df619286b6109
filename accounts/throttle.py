"""What wrong passwords count against. django-axes does the counting, by this name and the address.

Behind a proxy that is not trusted, everyone has one address. So a browser in which the user has signed in
before is counted apart, and a stranger's guesses do not lock it out.
"""

from datetime import timedelta
from typing import Any

from axes.utils import reset
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils.crypto import constant_time_compare, salted_hmac

from accounts.models import User

KNOWN_BROWSER = " KNOWN"  # In capitals, which no typed name keeps.


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """Return the name that wrong passwords count against.

    It is the same for every spelling of one user's name.
    """
    typed = (credentials or request.POST).get("username") or ""
    name = typed.strip().upper().lower()
    shown = request.COOKIES.get(settings.BROWSER_COOKIE_NAME, "")
    user = user_of(name) if shown else None
    known = user and constant_time_compare(shown, _proof(user))
    return name + KNOWN_BROWSER if known else name


def user_of(throttled_name: str) -> User | None:
    return User.objects.filter(username__iexact=throttled_name.removesuffix(KNOWN_BROWSER)).first()


def remember_browser(response: HttpResponseBase, user: User) -> None:
    name, secure = settings.BROWSER_COOKIE_NAME, settings.SESSION_COOKIE_SECURE
    response.set_cookie(name, _proof(user), timedelta(days=365), secure=secure, httponly=True, samesite="Lax")


def forget_failures(user: User) -> None:
    for name in (user.username.lower(), user.username.lower() + KNOWN_BROWSER):
        reset(username=name)


def _proof(user: User) -> str:
    return salted_hmac("trainshed_browser", f"{user.pk}:{user.password}", algorithm="sha256").hexdigest()
