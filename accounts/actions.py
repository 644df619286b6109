"""Changes to people and workspaces, for both the pages and the API: each is checked, made and audited."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models, transaction
from django.utils.translation import gettext as _

from accounts import access, audit, throttle
from accounts.models import Membership, Role, Token, User, Workspace

VARIABLES = {"env", "secret_env"}
SECRETS = {"password", "secret_env"}
API_NAMES = {"is_active": "enabled", "is_superuser": "site_admin"}


@transaction.atomic
def save_user(actor: User, user: User, values: Mapping[str, Any]) -> User:
    """Create or update a user. An empty password leaves the current one."""
    _require(access.is_site_admin(actor))
    values, created = dict(values), user.pk is None
    password = values.pop("password", "")
    changed = _assign(user, values)
    if user == actor and not access.is_site_admin(user):
        # This also keeps the last site admin in place.
        raise ValidationError(
            _("You cannot disable yourself or give up being a site admin. Ask another one.")
        )
    if not user.username[0].isalnum():
        raise ValidationError({"username": _("Start the name with a letter or a digit.")})
    if User.objects.filter(username__iexact=user.username).exclude(pk=user.pk).exists():
        raise ValidationError({"username": _("This name is taken.")})
    if password:
        changed["password"] = user.password
        _set_password(user, password)
    elif created:
        user.set_unusable_password()
    user.full_clean()
    user.save(update_fields=None if created else changed)
    if changed:
        action = "user.create" if created else "user.update"
        audit.record(actor, action, user, changes=_changes(user, changed, created))
    return user


@transaction.atomic
def save_own_details(user: User, values: Mapping[str, Any]) -> None:
    """Save a user's own full name and email address."""
    if changed := _assign(user, values):
        user.save(update_fields=changed)
        audit.record(user, "user.update", user, changes=_changes(user, changed, created=False))


@transaction.atomic
def delete_user(actor: User, user: User) -> None:
    _require(access.is_site_admin(actor))
    if user == actor:
        raise ValidationError(_("You cannot delete yourself."))
    _delete(user, _("This user still owns jobs or other records. Disable the user instead."))
    audit.record(actor, "user.delete", user)


@transaction.atomic
def save_workspace(actor: User, workspace: Workspace, values: Mapping[str, Any]) -> Workspace:
    created = workspace.pk is None
    _require(access.is_site_admin(actor) or (not created and access.has_role(actor, workspace, Role.ADMIN)))
    if "name" in values:
        values = {**values, "name": values["name"].lower()}
    changed = _assign(workspace, values)
    if "name" in changed and not created:
        raise ValidationError({"name": _("A workspace keeps its name, because job specs refer to it.")})
    if "max_priority" in changed:
        _require(access.is_site_admin(actor))
    if VARIABLES.intersection(changed):
        _require(access.may_set_variables(actor, workspace))
    if both := sorted(set(workspace.env) & set(workspace.secret_env)):
        raise ValidationError({"env": _("%(name)s is also a secret variable.") % {"name": both[0]}})
    workspace.full_clean()
    workspace.save(update_fields=None if created else changed)
    if changed:
        action = "workspace.create" if created else "workspace.update"
        audit.record(actor, action, workspace, workspace, changes=_changes(workspace, changed, created))
    return workspace


@transaction.atomic
def delete_workspace(actor: User, workspace: Workspace) -> None:
    _require(access.is_site_admin(actor))
    _delete(workspace, _("This workspace still has jobs. Delete them first."))
    audit.record(actor, "workspace.delete", workspace)


@transaction.atomic
def add_member(
    actor: User, workspace: Workspace, username: str, role: Role, keep: Role = Role.MEMBER
) -> Membership:
    """Add a member, or set a member's role. Lowering one of `keep` or above is refused as a likely slip."""
    _lock_members(actor, workspace)
    try:
        user = User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise ValidationError({"username": _("There is no such user. A site admin can add one.")}) from None
    membership = workspace.memberships.filter(user=user).first()
    if membership and membership.role > role and membership.role >= keep:
        raise ValidationError({"username": already_higher(user.username, membership.role)})
    return _set_role(actor, membership or Membership(workspace=workspace, user=user), role)


@transaction.atomic
def change_role(
    actor: User, workspace: Workspace, username: str, role: Role, shown_role: Role | None = None
) -> Membership:
    """Change a member's role. `shown_role` is the one that the actor saw, if they chose on a page."""
    _lock_members(actor, workspace)
    membership = workspace.memberships.filter(user__username__iexact=username).first()
    if membership is None:
        raise ValidationError(_("%(name)s is no longer a member.") % {"name": username})
    if shown_role and shown_role != membership.role:
        raise ValidationError(changed_meanwhile(username))
    if role < Role.ADMIN:
        _keep_an_admin(actor, membership)
    return _set_role(actor, membership, role)


@transaction.atomic
def remove_member(actor: User, membership: Membership) -> None:
    _lock_members(actor, membership.workspace)
    if membership.from_group:
        raise ValidationError(
            _("This role comes from a single sign-on group, and would return at the next sign-in.")
        )
    _keep_an_admin(actor, membership)
    membership.delete()
    changes = audit.role_change(membership.role, None)
    audit.record(actor, "member.remove", membership.user, membership.workspace, changes=changes)


def already_higher(name: str, role: int) -> str:
    message = _("%(name)s already has the role “%(role)s”. To lower it, change the role instead.")
    return message % {"name": name, "role": Role(role).label}


def changed_meanwhile(name: str) -> str:
    return _("The role of %(name)s has changed since you opened the page. Choose again.") % {"name": name}


@transaction.atomic
def revoke_token(token: Token) -> None:
    token.delete()
    audit.record(token.user, "token.revoke", token)


def _require(allowed: bool) -> None:
    if not allowed:
        raise PermissionDenied(_("Your role does not allow this change."))


def _lock_members(actor: User, workspace: Workspace) -> None:
    # Without the lock, two admins could demote each other at once.
    Workspace.objects.select_for_update(no_key=True).filter(pk=workspace.pk).first()
    _require(access.has_role(actor, workspace, Role.ADMIN))


def _keep_an_admin(actor: User, leaving: Membership) -> None:
    # A site admin may leave a workspace without one, being able to appoint the next.
    admins = leaving.workspace.memberships.filter(role=Role.ADMIN, user__is_active=True)
    if not access.is_site_admin(actor) and not admins.exclude(pk=leaving.pk).exists():
        raise ValidationError(_("You are the workspace's only admin. Make someone else an admin first."))


def _set_role(actor: User, membership: Membership, role: Role) -> Membership:
    old = membership.role if membership.pk else None
    if old != role or membership.from_group:
        membership.role, membership.from_group = role, False
        membership.save()
        action = "member.update" if old else "member.add"
        audit.record(
            actor, action, membership.user, membership.workspace, changes=audit.role_change(old, role)
        )
    return membership


def _assign(instance: models.Model, values: Mapping[str, Any]) -> dict[str, Any]:
    """Set the values, and return the former ones of those that differ."""
    former = {
        name: getattr(instance, name) for name, value in values.items() if getattr(instance, name) != value
    }
    for name in former:
        setattr(instance, name, values[name])
    return former


def _changes(instance: models.Model, former: Mapping[str, Any], created: bool) -> list[audit.Change]:
    before = {} if created else {API_NAMES.get(name, name): value for name, value in former.items()}
    after = {API_NAMES.get(name, name): getattr(instance, name) for name in former}
    if created:
        after = {name: value for name, value in after.items() if name not in ("name", "username", "password")}
    return audit.differences(before, after, SECRETS)


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from None
    user.set_password(password)
    throttle.forget_failures(user)


def _delete(instance: models.Model, refusal: str) -> None:
    try:
        instance.delete()
    except models.ProtectedError:
        raise ValidationError(refusal) from None
