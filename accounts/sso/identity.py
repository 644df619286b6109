"""From a provider's claims to a user."""

import re
from itertools import count
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.models import User
from accounts.sso.groups import follow_groups, roles_of


@transaction.atomic
def claims_to_user(subject: str, claims: dict[str, Any]) -> User | None:
    """Return the user for these claims, or None for someone who may not sign in.

    Only the subject identifies a user: at many providers, people choose their own name and email address.
    """
    subject = f"{settings.OIDC_URL} {subject}"
    user = User.objects.filter(sso_subject=subject).first()
    if user is None:
        if not roles_of(groups_in(claims)):
            return None
        user = User.objects.create_user(free_username(claims), sso_subject=subject)
        audit.record(None, "user.create", user, detail="single sign-on")
    confirm(user, claims)
    return user if user.is_active else None


@transaction.atomic
def confirm(user: User, claims: dict[str, Any]) -> None:
    """Take what the provider says of a user now."""
    before, known = {"full_name": user.full_name, "email": user.email}, user.last_login is not None
    user.full_name = str(claims.get("name") or user.full_name)[:150]
    user.email = str(claims.get("email") or user.email)[:254]
    user.sso_groups, user.sso_confirmed_at = groups_in(claims), timezone.now()
    user.save(update_fields=["full_name", "email", "sso_groups", "sso_confirmed_at"])
    if known and (changes := audit.differences(before, {name: getattr(user, name) for name in before})):
        audit.record(None, "user.update", user, changes=changes)
    follow_groups(user)


def groups_in(claims: dict[str, Any]) -> list[str]:
    groups = claims.get(settings.OIDC_GROUPS_CLAIM) or []
    return [str(group).strip() for group in (groups if isinstance(groups, list) else [groups])]


def free_username(claims: dict[str, Any]) -> str:
    wanted = User.normalize_username(str(claims.get("preferred_username") or claims.get("email") or ""))
    stem = re.sub(r"[^\w.@+-]+", "-", wanted).lstrip("_.@+-")[:140] or "user"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
