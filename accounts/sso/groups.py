"""Roles that follow from a user's groups at the provider. A role that an admin set by hand is left alone."""

from django.core.exceptions import ValidationError
from django.db import transaction

from accounts import actions, audit
from accounts.models import GroupRole, Role, User, Workspace


def roles_of(groups: list[str]) -> dict[Workspace, Role]:
    """Return the highest role that any of the groups has, by workspace."""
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
        changes = audit.role_change(membership.role, role)
        if role:
            membership.role = role
            membership.save()
        else:
            membership.delete()
        audit.record(None, "member.update" if role else "member.remove", user, workspace, changes=changes)
    for workspace, role in due.items():
        user.memberships.create(workspace=workspace, role=role, from_group=True)
        audit.record(None, "member.add", user, workspace, changes=audit.role_change(None, role))


@transaction.atomic
def choose_group_role(
    actor: User, workspace: Workspace, group: str, role: Role | None, shown_role: Role | None
) -> None:
    """Add a group on the workspace's page, or choose in a listed group's menu, which showed `shown_role`."""
    current = _role_of_group(workspace, group)
    if shown_role and shown_role != current:
        raise ValidationError(actions.changed_meanwhile(group))
    if not shown_role and role and current and current > role:
        raise ValidationError(actions.already_higher(group, current))
    set_group_role(actor, workspace, group, role)


@transaction.atomic
def set_group_role(actor: User, workspace: Workspace, group: str, role: Role | None) -> None:
    """Give a group a role, or take it away. It applies at once, by the groups of each user's last sign-in."""
    group, old = group.casefold(), _role_of_group(workspace, group)
    if old == role:
        return
    if role:
        workspace.group_roles.update_or_create(group=group, defaults={"role": role})
    else:
        workspace.group_roles.filter(group=group).delete()
    action = "group.update" if role else "group.remove"
    audit.record(actor, action, group, workspace, changes=audit.role_change(old, role))
    for user in User.objects.exclude(sso_subject=""):
        if group in map(str.casefold, user.sso_groups):
            follow_groups(user)


def _role_of_group(workspace: Workspace, group: str) -> int | None:
    return workspace.group_roles.filter(group=group.casefold()).values_list("role", flat=True).first()
