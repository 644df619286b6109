"""What to know about a new job's named ports, and about an app."""

from collections.abc import Iterator

from accounts.access import is_site_admin
from accounts.models import User
from core.languages import gettext as _
from jobs.planning import KINDS, Finding, Plan, error, warning


def check_ports(plan: Plan, user: User) -> Iterator[Finding]:
    spec, is_app = plan.spec, KINDS[plan.spec.kind].is_app
    if spec.idle_seconds and not is_app:
        yield warning("idle_seconds", _("This has no effect: only a notebook and its like stop when idle."))
    if any(pool.local for pool in plan.resolved.pools.values()) and not is_site_admin(user):
        message = _("On the local pool, only site admins may open a job's ports.")
        if is_app:
            yield error("tasks.0.pool", message)
        elif spec.ports:
            yield warning("ports", message)
    if spec.ports and plan.resolved.shares_network:
        message = _(
            "This job shares its machine's network. Others there can reach these ports, "
            "and only one program can listen on each."
        )
        yield warning("ports", message)
