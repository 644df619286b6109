from django import template

from accounts.access import Role, is_site_admin, workspaces_for
from accounts.models import User, Workspace
from pools import flavors
from pools.models import Federation, Grant, Pool
from pools.profiles.built_in import description_of

register = template.Library()
for wording in (description_of, flavors.describe, flavors.heading, flavors.cores, flavors.amount):
    register.filter(wording)


@register.filter
def workspace_of(place: Pool | Federation, user: User) -> Workspace | None:
    """Return a workspace in which the user can start a job there."""
    pools = place.pools.all() if isinstance(place, Federation) else [place]
    return workspaces_for(user, Role.MEMBER).filter(pools__in=pools, pools__closed=False).first()


@register.filter
def grants_seen_by(workspace: Workspace, user: User) -> list[Grant]:
    grants = workspace.grants.select_related("pool__profile").order_by("pool__name")
    return [grant for grant in grants if is_site_admin(user) or not grant.pool.local]
