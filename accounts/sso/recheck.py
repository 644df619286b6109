"""Ends the access of people who were removed at the provider, which does not tell us."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from accounts import audit
from accounts.models import RefreshToken, User
from accounts.sso.identity import confirm
from core.broadcasts import access_changed

logger = logging.getLogger(__name__)

SHORTEST_PAUSE = timedelta(minutes=30)


def recheck_users() -> None:
    """Ask the provider about everyone for whom it can be asked, then sign out those who are unconfirmed."""
    if settings.OIDC_URL:
        _ask_provider()
    for user in User.objects.exclude(sso_confirmed_at=None):
        if user.unconfirmed:
            _withdraw_confirmation(user)


def _ask_provider() -> None:
    from accounts.sso.provider import Provider, Revoked  # Needs allauth's apps to be installed.

    provider = Provider()
    due = RefreshToken.objects.filter(
        used_at__lt=timezone.now() - SHORTEST_PAUSE,
        user__is_active=True,
        user__sso_subject__startswith=f"{settings.OIDC_URL} ",  # Another provider must not be sent it.
    )
    for user in User.objects.filter(pk__in=due.values("user")):
        # A refresh token may work only once, so the update claims it. A sign-in meanwhile replaces it.
        now = timezone.now()
        if not due.filter(user=user).update(used_at=now):
            continue
        claimed = RefreshToken.objects.filter(user=user, used_at=now)
        try:
            tokens = provider.refresh(claimed.get().secret)
            if tokens.get("refresh_token"):
                claimed.update(secret=tokens["refresh_token"])
            confirm(user, provider.current_claims(tokens, user.sso_groups))
        except Revoked:
            if claimed.delete()[0] and user.depends_on_sso:
                _withdraw_confirmation(user)
        except Exception as error:
            logger.warning("The provider could not be asked about %s: %r", user, error)


@transaction.atomic
def _withdraw_confirmation(user: User) -> None:
    """End the user's sessions and pause their tokens, unless they have just signed in."""
    unchanged = User.objects.filter(pk=user.pk, sso_confirmed_at=user.sso_confirmed_at)
    if unchanged.update(sso_confirmed_at=None, session_generation=F("session_generation") + 1):
        audit.record(None, "user.unconfirmed", user)
        access_changed(user.pk)
