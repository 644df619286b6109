"""Changes to people and workspaces, for both the pages and the API: each is checked, made and audited."""

from collections.abc import Mapping
from typing import Any

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models, transaction
from django.utils.translation import gettext as _

from accounts import access, audit
from accounts.models import Membership, Role, Token, User, Workspace

VARIABLES = {"env", "secret_env"}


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
        _set_password(user, password)
        changed.append("password")
    elif created:
        user.set_unusable_password()
    user.full_clean()
    user.save(update_fields=None if created else changed)
    if changed:
        flags = {"is_active", "is_superuser"}
        detail = ", ".join(f"{name}={getattr(user, name)}" if name in flags else name for name in changed)
        audit.record(actor, "user.create" if created else "user.update", user, detail=detail)
    return user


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
        audit.record(actor, action, workspace, workspace, "" if created else ", ".join(changed))
    return workspace


@transaction.atomic
def delete_workspace(actor: User, workspace: Workspace) -> None:
    _require(access.is_site_admin(actor))
    _delete(workspace, _("This workspace still has jobs. Delete them first."))
    audit.record(actor, "workspace.delete", workspace)


@transaction.atomic
def set_role(actor: User, workspace: Workspace, username: str, role: Role) -> Membership:
    """Add a member, or change a member's role."""
    _require(access.has_role(actor, workspace, Role.ADMIN))
    try:
        user = User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise ValidationError({"username": _("There is no such user. A site admin can add one.")}) from None
    membership, added = workspace.memberships.update_or_create(
        user=user, defaults={"role": role, "from_group": False}
    )
    audit.record(actor, "member.add" if added else "member.update", user, workspace, role.name.lower())
    return membership


@transaction.atomic
def remove_member(actor: User, membership: Membership) -> None:
    _require(access.has_role(actor, membership.workspace, Role.ADMIN))
    if membership.from_group:
        raise ValidationError(
            _("This role comes from a single sign-on group, and would return at the next sign-in.")
        )
    membership.delete()
    audit.record(actor, "member.remove", membership.user, membership.workspace)


@transaction.atomic
def revoke_token(token: Token) -> None:
    token.delete()
    audit.record(token.user, "token.revoke", token)


def _require(allowed: bool) -> None:
    if not allowed:
        raise PermissionDenied(_("Your role does not allow this change."))


def _assign(instance: models.Model, values: Mapping[str, Any]) -> list[str]:
    """Set the values, and return the names of those that differ."""
    changed = [name for name, value in values.items() if getattr(instance, name) != value]
    for name in changed:
        setattr(instance, name, values[name])
    return changed


def _set_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise ValidationError({"password": error.messages}) from None
    user.set_password(password)
    forget_failed_sign_ins(username=user.username.lower())


def _delete(instance: models.Model, refusal: str) -> None:
    try:
        instance.delete()
    except models.ProtectedError:
        raise ValidationError(refusal) from None
