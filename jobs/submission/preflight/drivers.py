"""The checks that apply only to a Kubernetes pool, or only to the local pool."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from core.languages import gettext as _
from jobs.planning import KINDS, Finding, Plan, Task, error, warning
from jobs.submission.preflight.files.code import check_tools
from jobs.submission.preflight.files.mounts import check_links, check_mounts
from jobs.submission.preflight.images import check_image
from jobs.submission.preflight.programs import check_programs
from jobs.submission.preflight.rules import size_field

TaskCheck = Callable[[Plan, Task], Iterator[Finding]]


class DriverChecks(NamedTuple):
    of_every_attempt: list[TaskCheck]
    of_new_job: list[TaskCheck]


def check_local(plan: Plan, task: Task) -> Iterator[Finding]:
    kind = KINDS[plan.spec.kind]
    if not kind.runs_locally:
        yield error(
            plan.spec.field_of(task, "pool"), _("A %(kind)s job needs a Kubernetes pool."), kind=kind.label
        )
    if task.image:
        message = _("The local pool ignores the image: the command runs on this machine.")
        yield warning(plan.spec.field_of(task, "image"), message)
    if task.run_as_user != Task.model_fields["run_as_user"].default:
        message = _("The local pool ignores the user ID: the command runs as the console's own user.")
        yield warning(plan.spec.field_of(task, "run_as_user"), message)


def check_container(plan: Plan, task: Task) -> Iterator[Finding]:
    pool = plan.resolved.pools[task.pool]
    if not task.image:
        yield error(plan.spec.field_of(task, "image"), _("This field is required."))
    if not pool.allows_root and task.run_as_user == 0:
        message = _("Pool %(pool)s does not let jobs run as root. Choose another user ID, such as 1000.")
        yield error(plan.spec.field_of(task, "run_as_user"), message, pool=pool.name)
    if not pool.allows_root and any(each.as_root for each in plan.instances_in(pool.name)):
        message = _("This kind starts daemons as root, which pool %(pool)s does not allow.")
        yield error("kind", message, pool=pool.name)
    if not pool.profile.accelerator and any(each.size.accelerators for each in plan.instances_in(pool.name)):
        yield error(size_field(plan, task), _("Pool %(pool)s has no accelerators."), pool=pool.name)


KUBERNETES = DriverChecks([check_container, check_tools, check_mounts], [check_image])
LOCAL = DriverChecks([check_local, check_links], [check_programs])


def checks_of(plan: Plan, task: Task) -> DriverChecks:
    return LOCAL if plan.resolved.pools[task.pool].local else KUBERNETES
