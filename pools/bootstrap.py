from django.conf import settings
from django.db import transaction

from accounts.bootstrap import DEFAULT_WORKSPACE
from accounts.models import Workspace
from pools.installation import installation_id
from pools.models import Pool, Profile
from pools.models.pool import DEFAULT_PROFILE, DriverName

LOCAL_POOL_NAME = "local"


@transaction.atomic
def ensure_local_pool() -> Pool | None:
    """Create this machine's pool on the first start, and grant it to the default workspace."""
    installation_id()
    if not settings.LOCAL_POOL:
        return None
    profile = Profile.objects.get(name=DEFAULT_PROFILE)
    pool, created = Pool.objects.get_or_create(
        driver=DriverName.LOCAL, defaults={"name": LOCAL_POOL_NAME, "profile": profile}
    )
    if created:
        pool.workspaces.set(Workspace.objects.filter(name=DEFAULT_WORKSPACE))
    return pool
