from django import template

from accounts.access import Role, workspaces_for
from accounts.models import User, Workspace
from pools.models import Federation, Pool
from pools.profiles.built_in import description_of

register = template.Library()
register.filter(description_of)


@register.filter
def workspace_of(place: Pool | Federation, user: User) -> Workspace | None:
    """One in which the user can start a job there."""
    pools = place.pools.all() if isinstance(place, Federation) else [place]
    return workspaces_for(user, Role.MEMBER).filter(pools__in=pools, pools__closed=False).first()
