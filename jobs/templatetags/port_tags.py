from django import template

from accounts.models import User
from jobs.lifecycle.ports.endpoints import is_app, port_names
from jobs.models import Job
from jobs.models.access import may_enter

register = template.Library()
register.filter(is_app)


@register.filter
def ports_for(job: Job, user: User) -> list[str]:
    """Return the names of the ports that the user may open."""
    names = port_names(job)
    return names if names and may_enter(user, job) else []
