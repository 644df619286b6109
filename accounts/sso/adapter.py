"""django-allauth speaks the protocol; this takes over once it knows who has come."""

import logging
from typing import Any

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import RefreshToken
from accounts.sso.identity import claims_to_user
from accounts.sso.provider import OFFLINE_SCOPE, claims_of

logger = logging.getLogger(__name__)


def refuse(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect("accounts:login")


def failed(request: HttpRequest, cause: object) -> HttpResponse:
    logger.warning("Single sign-on failed: %r", cause)
    return refuse(request, _("Single sign-on did not complete. Try again; the server's log has the cause."))


class Adapter(DefaultSocialAccountAdapter):
    def get_requests_session(self) -> requests.Session:
        session = super().get_requests_session()
        session.max_redirects = 0
        return session

    def populate_user(self, request: HttpRequest, sociallogin: SocialLogin, data: Any) -> Any:
        return sociallogin.user  # It is never saved.

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        user = claims_to_user(sociallogin.account.uid, claims_of(sociallogin))
        if user is None:
            message = _("Your account is disabled, or none of your groups has a workspace. Ask a site admin.")
            raise ImmediateHttpResponse(refuse(request, message))
        if (secret := sociallogin.token.token_secret) and OFFLINE_SCOPE in sociallogin.state["data"][
            "scopes"
        ]:
            RefreshToken.objects.update_or_create(
                user=user, defaults={"secret": secret, "used_at": timezone.now()}
            )
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
        raise ImmediateHttpResponse(
            redirect(sociallogin.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL)
        )

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        cause = details.get("exception") or request.GET.get("error") or "unknown or expired state"
        raise ImmediateHttpResponse(failed(request, cause))
