"""Who calls the API. Requests are counted here, since DRF throttles only those that it has let in."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from accounts.models import Token, User
from core.api.rate import count_request

# Spares most requests a write.
LAST_USED_PRECISION = timedelta(minutes=1)


def bearer_secret(authorization: str) -> str | None:
    """Return the token in an Authorization header, or None if that is of another scheme."""
    scheme, _space, secret = authorization.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def find_token(secret: str) -> Token | None:
    tokens = Token.objects.select_related("user").filter(user__is_active=True)
    return tokens.filter(digest=Token.digest_of(secret)).first()


def note_use(token: Token) -> None:
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        secret = bearer_secret(request.headers.get("Authorization", ""))
        if secret is None:
            return None
        token = find_token(secret)
        if token is None or token.expired:
            count_stranger(request)
            raise AuthenticationFailed(
                _("This token has expired.") if token else _("This token is unknown or was revoked.")
            )
        count_request(f"tokens of {token.user_id}")
        if token.user.unconfirmed:
            raise AuthenticationFailed(
                _("Sign in to the console, so that single sign-on confirms you. This token then works again.")
            )
        note_use(token)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class SessionCookie(SessionAuthentication):
    """Counted apart from tokens, so that a user's runaway script does not break their pages."""

    def authenticate(self, request: Request) -> tuple[User, None] | None:
        signed_in = super().authenticate(request)
        if signed_in:
            count_request(f"sessions of {signed_in[0].pk}")
        else:
            count_stranger(request)
        return signed_in


def count_stranger(request: Request) -> None:
    count_request(f"address {request.META.get('REMOTE_ADDR')}")


class SessionSchema(SessionScheme):
    target_class = SessionCookie  # type: ignore[assignment]


class BearerTokenSchema(OpenApiAuthenticationExtension):
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
