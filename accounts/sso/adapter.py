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
from django.utils.translation import gettext as _

from accounts.sso.identity import claims_to_user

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
        given = sociallogin.account.extra_data
        # Providers differ in which of the two holds the groups.
        user = claims_to_user(sociallogin.account.uid, given.get("id_token", {}) | given.get("userinfo", {}))
        if user is None:
            message = _("Your account is disabled, or none of your groups has a workspace. Ask a site admin.")
            raise ImmediateHttpResponse(refuse(request, message))
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
        raise ImmediateHttpResponse(
            redirect(sociallogin.get_redirect_url(request) or settings.LOGIN_REDIRECT_URL)
        )

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        cause = details.get("exception") or request.GET.get("error") or "unknown or expired state"
        raise ImmediateHttpResponse(failed(request, cause))
