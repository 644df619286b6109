"""Calls to the provider that django-allauth has no flow for."""

from typing import Any

from allauth.socialaccount.adapter import get_adapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest

PROVIDER_ID = "sso"
OFFLINE_SCOPE = "offline_access"


class Revoked(Exception):
    """The provider no longer honours a refresh token."""


def claims_of(login: SocialLogin) -> dict[str, Any]:
    """Merge the ID token with the user info. Providers differ in which of the two holds the groups."""
    given = login.account.extra_data
    return given.get("id_token", {}) | given.get("userinfo", {})


class Provider(OpenIDConnectOAuth2Adapter):
    def __init__(self, request: HttpRequest | None = None) -> None:
        super().__init__(request, PROVIDER_ID)

    @property
    def scopes(self) -> list[str]:
        """With offline access where it is offered: other refresh tokens end with the browser's session."""
        offered = OFFLINE_SCOPE in self.openid_config.get("scopes_supported", ())
        return [*self.get_provider().get_scope(), *([OFFLINE_SCOPE] if offered else [])]

    def refresh(self, refresh_token: str) -> dict[str, Any]:
        """Exchange a refresh token for new tokens. Raises Revoked, or whatever else went wrong."""
        app = self.get_provider().app
        form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        auth = (app.client_id, app.secret) if self.basic_auth else None
        if not auth:
            form |= {"client_id": app.client_id, "client_secret": app.secret}
        with get_adapter().get_requests_session() as session:
            reply = session.post(self.access_token_url, form, auth=auth)
        if reply.status_code in (400, 401, 403) and reply.json().get("error") == "invalid_grant":
            raise Revoked
        reply.raise_for_status()
        self.did_fetch_access_token = True  # As at sign-in, TLS vouches for the ID token.
        return reply.json()

    def current_claims(self, tokens: dict[str, Any], known_groups: list[str]) -> dict[str, Any]:
        login = self.complete_login(
            self.request, self.get_provider().app, self.parse_token(tokens), response=tokens
        )
        # A refresh need not bring an ID token, and the groups may be in that alone.
        unsaid = {} if "id_token" in tokens else {settings.OIDC_GROUPS_CLAIM: known_groups}
        return unsaid | claims_of(login)
