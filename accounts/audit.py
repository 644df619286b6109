from django.contrib.auth.models import AnonymousUser
from django.db.models import QuerySet

from accounts.access import Role, is_site_admin, workspaces_for
from accounts.models import AuditEntry, User, Workspace


def record(
    user: User | AnonymousUser | None,
    action: str,
    target: object,
    workspace: Workspace | None = None,
    detail: str = "",
) -> None:
    """Note that `user` (None: Trainshed itself) did `action`, written `noun.verb`, to `target`.

    The admins of `workspace` can read the entry. `detail` must hold no secret.
    """
    AuditEntry.objects.create(
        username=user.get_username() if user else "",
        action=action,
        target=str(target)[:300],
        workspace=workspace,
        workspace_name=workspace.name if workspace else "",
        detail=detail,
    )


def entries_for(user: User | AnonymousUser) -> QuerySet[AuditEntry]:
    if is_site_admin(user):
        return AuditEntry.objects.all()
    return AuditEntry.objects.filter(workspace__in=workspaces_for(user, Role.ADMIN))


def may_read(user: User | AnonymousUser) -> bool:
    return is_site_admin(user) or workspaces_for(user, Role.ADMIN).exists()
