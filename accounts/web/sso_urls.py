"""Only the two routes of the protocol: none of allauth's own pages is served."""

from typing import Any

import requests
from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST

from accounts.sso.adapter import failed
from accounts.sso.provider import PROVIDER_ID, Provider

PROVIDER = {"provider_id": PROVIDER_ID}


def leave_for_provider(request: HttpRequest, _provider_id: str) -> HttpResponse:
    """Show a page that moves on to the provider at once.

    Chromium holds every redirect that follows a form to the policy's `form-action`, and a provider may
    redirect to any other host.
    """
    provider = Provider(request)
    scopes = provider.scopes
    asked = {"scope": scopes, "data": {"scopes": scopes}}  # The callback is given `data`.
    url = provider.get_provider().redirect(request, "login", get_next_redirect_url(request), **asked).url
    response = render(request, "accounts/leaving.html", {"url": url, "sso_name": settings.OIDC_NAME})
    response.headers["Refresh"] = f"0; url={url}"
    return response


def step(view: Any) -> Any:
    @login_not_required
    def guarded(request: HttpRequest, provider_id: str) -> HttpResponse:
        try:
            return view(request, provider_id)
        except (
            requests.RequestException,
            KeyError,
        ) as error:  # Its discovery document is away or incomplete.
            return failed(request, error)

    return guarded


urlpatterns = [
    path("sso/", require_POST(step(leave_for_provider)), PROVIDER, name="openid_connect_login"),
    path("sso/callback/", step(views.callback), PROVIDER, name="openid_connect_callback"),
]
