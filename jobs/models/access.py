"""Who may see, change and enter a job. Pages, the API and WebSockets all ask here."""

from django.db.models import QuerySet

from accounts.access import Role, may_change_own, role_in, workspaces_for
from accounts.models import User
from jobs.models import Job, Sweep


def visible_jobs(user: User) -> QuerySet[Job]:
    return Job.objects.filter(workspace__in=workspaces_for(user), delete_requested_at=None)


def visible_sweeps(user: User) -> QuerySet[Sweep]:
    return Sweep.objects.filter(workspace__in=workspaces_for(user), delete_requested_at=None)


def may_administer(user: User, job: Job) -> bool:
    return role_in(user, job.workspace_id) == Role.ADMIN


def may_change(user: User, job: Job | Sweep) -> bool:
    """Return whether the user may stop, release and delete it."""
    return may_change_own(user, job.workspace_id, job.owner_id)


def may_enter(user: User, job: Job) -> bool:
    # A local instance runs as the console's own user, so a shell in it is for site admins only.
    return may_change(user, job) and (user.is_superuser or not job.pools.filter(driver="local").exists())
