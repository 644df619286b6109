"""Who may see, change and enter a job. Pages, the API and WebSockets all ask here."""

from django.db.models import QuerySet

from accounts.access import Role, role_in, workspaces_for
from accounts.models import User
from jobs.models import Job


def visible_jobs(user: User) -> QuerySet[Job]:
    return Job.objects.filter(workspace__in=workspaces_for(user), delete_requested_at=None)


def may_administer(user: User, job: Job) -> bool:
    return role_in(user, job.workspace) == Role.ADMIN


def may_change(user: User, job: Job) -> bool:
    """Stop, release and delete: for the owner, while a member, and for the workspace's admins."""
    role = role_in(user, job.workspace)
    return role == Role.ADMIN or (role == Role.MEMBER and job.owner_id == user.pk)


def may_enter(user: User, job: Job) -> bool:
    """A local instance runs as the console's own user, so a shell in it is for site admins only."""
    return may_change(user, job) and (user.is_superuser or not job.pools.filter(driver="local").exists())
