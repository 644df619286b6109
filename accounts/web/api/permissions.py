from typing import Any, cast

from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from accounts.access import SITE_ADMINS_ONLY, is_site_admin
from accounts.models import User


class IsSiteAdmin(BasePermission):
    message = SITE_ADMINS_ONLY

    def has_permission(self, request: Request, view: Any) -> bool:
        return is_site_admin(request.user)


class WithCaller:
    request: Any

    @property
    def user(self) -> User:
        return cast(User, self.request.user)  # No view lets a stranger in.
