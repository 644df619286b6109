"""Which pools, storage and federations a user may see and use. Only site admins change them."""

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db.models import F, QuerySet

from accounts.access import is_site_admin, role_in, workspaces_for
from accounts.models import User, Workspace
from pools.models import Federation, Grant, Pool, Storage
from pools.models.pool import DriverName

Anyone = User | AnonymousUser


def visible_pools(user: Anyone) -> QuerySet[Pool]:
    """Return every pool for a site admin; for others, the clusters granted to one of their workspaces."""
    pools = _usable_by(user)
    return pools if is_site_admin(user) else pools.filter(pk__in=visible_grants(user).values("pool"))


def _usable_by(user: Anyone) -> QuerySet[Pool]:
    pools = Pool.objects.select_related("profile")
    return pools if settings.LOCAL_POOL and is_site_admin(user) else pools.exclude(driver=DriverName.LOCAL)


def pools_for(user: Anyone, workspace: Workspace) -> QuerySet[Pool]:
    """Return the pools that the user's jobs in `workspace` may name, closed ones included."""
    granted = _usable_by(user).filter(grants__workspace=workspace)
    return granted if role_in(user, workspace) else granted.none()


def visible_grants(user: Anyone) -> QuerySet[Grant]:
    return Grant.objects.filter(workspace__in=workspaces_for(user))


def visible_storage(user: Anyone) -> QuerySet[Storage]:
    storage = Storage.objects.filter(pool__in=visible_pools(user))
    if is_site_admin(user):
        return storage
    # One and the same workspace must have both the storage and its pool.
    usable = Storage.objects.filter(workspaces__in=workspaces_for(user), workspaces__pools=F("pool"))
    return storage.filter(pk__in=usable.values("pk"))


def visible_federations(user: Anyone) -> QuerySet[Federation]:
    if is_site_admin(user):
        return Federation.objects.all()
    return Federation.objects.filter(pools__in=visible_pools(user)).distinct()


def federations_for(user: Anyone, workspace: Workspace) -> QuerySet[Federation]:
    return Federation.objects.filter(pools__in=pools_for(user, workspace)).distinct()
