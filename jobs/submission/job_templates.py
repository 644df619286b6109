"""A workspace's templates: who may see, save and remove them."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts import audit
from accounts.access import Role, has_role, may_change_own, workspaces_for
from accounts.models import User
from jobs.models import Job, JobTemplate
from jobs.planning import invalid


def visible_templates(user: User) -> QuerySet[JobTemplate]:
    return JobTemplate.objects.filter(workspace__in=workspaces_for(user))


def may_change(user: User, template: JobTemplate) -> bool:
    return may_change_own(user, template.workspace_id, template.owner_id)


def require_member(user: User, job: Job) -> None:
    if not has_role(user, job.workspace_id, Role.MEMBER):
        raise PermissionDenied(_("Only the workspace’s members may save templates."))


@transaction.atomic
def save_template(
    user: User, job: Job, name: str, description: str = "", replace: bool = False
) -> JobTemplate:
    require_member(user, job)
    namesake = JobTemplate.objects.filter(workspace=job.workspace, name__iexact=name).first()
    if namesake and not may_change(user, namesake):
        raise invalid("name", _("Someone else’s template has this name. Choose another."))
    if namesake and not replace:
        raise invalid("name", _("A template has this name. Choose another, or ask to replace it."))
    template = namesake or JobTemplate(workspace=job.workspace, owner=user)
    template.name, template.description = name, description
    template.spec = {field: value for field, value in job.spec.items() if field not in ("continues", "after")}
    template.spec_version = job.spec_version
    template.save()
    audit.record(user, "template.save", template, job.workspace)
    return template


@transaction.atomic
def delete_template(user: User, template: JobTemplate) -> None:
    if not may_change(user, template):
        raise PermissionDenied(_("Only its owner and the workspace’s admins may delete a template."))
    audit.record(user, "template.delete", template, template.workspace)
    template.delete()
