import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from django.contrib.auth.models import AnonymousUser
from django.db.models import QuerySet
from django.utils.text import Truncator

from accounts.access import Role, is_site_admin, workspaces_for
from accounts.models import AuditEntry, User, Workspace
from core.variables import MASK

MAX_VALUE_LENGTH = 1000


class Change(TypedDict):
    """None stands for a value that is not there. Entries from before values were kept name only the field."""

    field: str
    key: NotRequired[str]  # In a mapping, such as a variable's name.
    old: NotRequired[Any]
    new: NotRequired[Any]


def record(
    user: User | AnonymousUser | None,
    action: str,
    target: object,
    workspace: Workspace | None = None,
    detail: str = "",
    changes: Sequence[Change] = (),
) -> None:
    """Note that `user` (None: Trainshed itself) did `action`, written `noun.verb`, to `target`.

    The admins of `workspace` can read the entry. Neither `detail` nor `changes` may hold a secret.
    """
    AuditEntry.objects.create(
        username=user.get_username() if user else "",
        actor_id=user.pk if user else None,
        affected_id=target.pk if isinstance(target, User) else getattr(target, "owner_id", None),
        action=action,
        target=str(target)[:300],
        workspace=workspace,
        workspace_name=workspace.name if workspace else "",
        detail=detail or "; ".join(map(_as_text, changes)),
        changes=list(changes),
    )


def differences(
    before: Mapping[str, Any], after: Mapping[str, Any], secret: Collection[str] = ()
) -> list[Change]:
    """Return a change for each value of `after` that differs, and in a mapping for each key.

    Secrets are masked.
    """
    changes: list[Change] = []
    for field, new in after.items():
        old, kept = before.get(field), _masked if field in secret else _shortened
        if isinstance(new, dict):
            old = old or {}
            keys = [key for key in sorted(old | new) if old.get(key) != new.get(key)]
            changes += [
                Change(field=field, key=key, old=kept(old.get(key)), new=kept(new.get(key))) for key in keys
            ]
        elif old != new and not (old is None and new in ("", [])):
            changes.append(Change(field=field, old=kept(old), new=kept(new)))
    return changes


def role_change(old: int | None, new: int | None) -> list[Change]:
    before, after = ({"role": Role(role).name.lower() if role else None} for role in (old, new))
    return differences(before, after)


def entries_for(user: User | AnonymousUser) -> QuerySet[AuditEntry]:
    if is_site_admin(user):
        return AuditEntry.objects.all()
    return AuditEntry.objects.filter(workspace__in=workspaces_for(user, Role.ADMIN))


def may_read(user: User | AnonymousUser) -> bool:
    return is_site_admin(user) or workspaces_for(user, Role.ADMIN).exists()


def _masked(value: Any) -> str | None:
    return MASK if value else None


def _shortened(value: Any) -> Any:
    return Truncator(value).chars(MAX_VALUE_LENGTH, "…") if isinstance(value, str) else value


def _as_text(change: Change) -> str:
    """Write a change as text for searches to read, since JSON in SQLite has only ASCII."""
    name = " ".join(filter(None, (change["field"], change.get("key"))))
    old, new = (json.dumps(value, ensure_ascii=False) for value in (change.get("old"), change.get("new")))
    return f"{name}: {old} → {new}"
