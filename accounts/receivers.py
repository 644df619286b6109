"""What follows from a change to a user or a membership, wherever it was made."""

from typing import Any

from axes.signals import user_locked_out
from django.contrib.auth.signals import user_logged_in
from django.db.models import F
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from accounts import audit, throttle
from accounts.models import Membership, Token, User
from core.broadcasts import access_changed


@receiver(post_save, sender=User)
def end_access_of_disabled_user(instance: User, created: bool, **_: Any) -> None:
    if created:
        return
    if not instance.is_active:
        # Enabling the user again must not bring old sessions or tokens back.
        User.objects.filter(pk=instance.pk).update(session_generation=F("session_generation") + 1)
        instance.refresh_from_db(fields=["session_generation"])
        instance.tokens.all().delete()
    access_changed(instance.pk)


@receiver([post_save, post_delete], sender=Membership)
def recheck_sockets_of_member(instance: Membership, **_: Any) -> None:
    access_changed(instance.user_id)


@receiver(post_delete, sender=Token)
def close_sockets_of_revoked_token(instance: Token, **_: Any) -> None:
    access_changed(instance.user_id)


@receiver(user_logged_in)
def record_sign_in(user: User, **_: Any) -> None:
    audit.record(user, "user.sign_in", user)


@receiver(user_locked_out)
def record_lockout(request: Any, username: str, ip_address: str | None, **_: Any) -> None:
    """Record a lock-out, but only of a user who exists: any other name may be a password in the wrong box."""
    begins = request.axes_failures_since_start is not None  # Attempts during the pause are not counted.
    if begins and (user := throttle.user_of(username)):
        audit.record(None, "user.lock_out", user, detail=ip_address or "")


@receiver(post_delete, sender=User)
def close_sockets_of_deleted_user(instance: User, **_: Any) -> None:
    access_changed(instance.pk)
