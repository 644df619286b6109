"""Only the two routes of the protocol: none of allauth's own pages is served."""

from typing import Any

import requests
from allauth.socialaccount.providers.openid_connect import views
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.http import require_POST

from accounts.sso.adapter import failed

PROVIDER = {"provider_id": "sso"}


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
    path("sso/", require_POST(step(views.login)), PROVIDER, name="openid_connect_login"),
    path("sso/callback/", step(views.callback), PROVIDER, name="openid_connect_callback"),
]
