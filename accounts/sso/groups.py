"""Roles that follow from a user's groups at the provider. A role that an admin set by hand is left alone."""

from django.db import transaction

from accounts import audit
from accounts.models import GroupRole, Role, User, Workspace


def roles_of(groups: list[str]) -> dict[Workspace, Role]:
    """The highest role that any of the groups has, by workspace."""
    rules = GroupRole.objects.select_related("workspace").order_by("role")
    own = {group.casefold() for group in groups}
    return {rule.workspace: Role(rule.role) for rule in rules if rule.group in own}


@transaction.atomic
def follow_groups(user: User) -> None:
    due = roles_of(user.sso_groups)
    for membership in user.memberships.select_related("workspace"):
        workspace, role = membership.workspace, due.pop(membership.workspace, None)
        if not membership.from_group or role == membership.role:
            continue
        if role:
            membership.role = role
            membership.save()
            audit.record(None, "member.update", user, workspace, role.name.lower())
        else:
            membership.delete()
            audit.record(None, "member.remove", user, workspace)
    for workspace, role in due.items():
        user.memberships.create(workspace=workspace, role=role, from_group=True)
        audit.record(None, "member.add", user, workspace, role.name.lower())


@transaction.atomic
def set_group_role(actor: User, workspace: Workspace, group: str, role: Role | None) -> None:
    """Give a group a role, or take it away. It applies at once, by the groups of each user's last sign-in."""
    group = group.casefold()
    if role:
        workspace.group_roles.update_or_create(group=group, defaults={"role": role})
    else:
        workspace.group_roles.filter(group=group).delete()
    audit.record(
        actor, "group.update" if role else "group.remove", group, workspace, role.name.lower() if role else ""
    )
    for user in User.objects.exclude(sso_subject=""):
        if group in map(str.casefold, user.sso_groups):
            follow_groups(user)
