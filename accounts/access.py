"""The one rule that pages, the API and sockets share: what a user may do in a workspace."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils.translation import gettext_lazy as _

from accounts.models import Membership, Role, User, Workspace

View = TypeVar("View", bound=Callable[..., HttpResponseBase])
SITE_ADMINS_ONLY = _("Only a site admin may do this.")


class SignedInRequest(HttpRequest):
    """The type of a request that has passed the sign-in middleware."""

    user: User


def is_site_admin(user: User | AnonymousUser) -> bool:
    return user.is_active and user.is_superuser


def role_in(user: User | AnonymousUser, workspace: Workspace | int) -> Role | None:
    """Return the user's role in a workspace (or its id). A site admin is an admin of all."""
    if not user.is_active:
        return None
    if user.is_superuser:
        return Role.ADMIN
    role = Membership.objects.filter(user=user, workspace=workspace).values_list("role", flat=True).first()
    return Role(role) if role else None


def has_role(user: User | AnonymousUser, workspace: Workspace | int, at_least: Role) -> bool:
    return (role_in(user, workspace) or 0) >= at_least


def may_change_own(user: User, workspace: Workspace | int, owner_id: int | None) -> bool:
    """Return whether the user may change something that has an owner.

    Its owner may while a member, and so may the workspace's admins.
    """
    role = role_in(user, workspace)
    return role == Role.ADMIN or (role == Role.MEMBER and owner_id == user.pk)


def workspaces_for(user: User | AnonymousUser, at_least: Role = Role.VIEWER) -> QuerySet[Workspace]:
    if not user.is_active:
        return Workspace.objects.none()
    if user.is_superuser:
        return Workspace.objects.all()
    return Workspace.objects.filter(memberships__user=user, memberships__role__gte=at_least)


def may_set_variables(user: User | AnonymousUser, workspace: Workspace) -> bool:
    # A variable such as BASH_ENV runs code, and on the local pool it runs as the console's own user.
    if is_site_admin(user):
        return True
    return has_role(user, workspace, Role.ADMIN) and not workspace.pools.filter(driver="local").exists()


def site_admin_required(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not is_site_admin(request.user):
            raise PermissionDenied(SITE_ADMINS_ONLY)
        return view(request, *args, **kwargs)

    return cast(View, guarded)
