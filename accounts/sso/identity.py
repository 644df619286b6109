"""From a provider's claims to a user."""

import re
from itertools import count
from typing import Any

from django.conf import settings
from django.db import transaction

from accounts import audit
from accounts.models import User
from accounts.sso.groups import follow_groups, roles_of


@transaction.atomic
def claims_to_user(subject: str, claims: dict[str, Any]) -> User | None:
    """None for someone who may not sign in.

    Only the subject identifies a user: at many providers, people choose their own name and email address.
    """
    subject = f"{settings.OIDC_URL} {subject}"
    groups = claims.get(settings.OIDC_GROUPS_CLAIM) or []
    groups = [str(group).strip() for group in (groups if isinstance(groups, list) else [groups])]
    user = User.objects.filter(sso_subject=subject).first()
    if user is None:
        if not roles_of(groups):
            return None
        user = User.objects.create_user(free_username(claims), sso_subject=subject)
        audit.record(None, "user.create", user, detail="single sign-on")
    user.full_name = str(claims.get("name") or user.full_name)[:150]
    user.email = str(claims.get("email") or user.email)[:254]
    user.sso_groups = groups
    user.save(update_fields=["full_name", "email", "sso_groups"])
    follow_groups(user)
    return user if user.is_active else None


def free_username(claims: dict[str, Any]) -> str:
    wanted = User.normalize_username(str(claims.get("preferred_username") or claims.get("email") or ""))
    stem = re.sub(r"[^\w.@+-]+", "-", wanted).lstrip("_.@+-")[:140] or "user"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())
