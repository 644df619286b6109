"""Whether what a spec names exists and is the user's to use. Without that, there is nothing to plan."""

from collections.abc import Iterator
from functools import partial

from django.db.models import QuerySet

from accounts.access import Role, is_site_admin, workspaces_for
from accounts.models import User, Workspace
from core.languages import gettext as _
from jobs.planning import KINDS, Finding, JobSpec, ResolvedSpec, Task, error, examples, invalid
from jobs.planning.spec.values import MAX_INSTANCES
from pools.access import federations_for
from pools.models import Federation, Pool


def find_workspace(user: User, name: str) -> Workspace:
    allowed = workspaces_for(user, Role.MEMBER)
    if name:
        found = allowed.filter(name__iexact=name).first()
        message = _("You are not a member of a workspace named “%(name)s”.") % {"name": name}
    else:
        own = list(allowed[:2])
        found = own[0] if len(own) == 1 else None
        if found is None and is_site_admin(user):
            found = allowed.filter(name="default").first()
        message = _("Choose a workspace.") if own else _("You are not a member of any workspace.")
    if found is None:
        raise invalid("workspace", message)
    return found


def check_kind(spec: JobSpec) -> Iterator[Finding]:
    kind = KINDS.get(spec.kind)
    if kind is None:
        yield error("kind", _("Choose one of %(kinds)s."), kinds=", ".join(KINDS))
    elif len(spec.tasks) > 1 and not kind.runs_across_pools:
        able = ", ".join(str(each.label) for each in KINDS.values() if each.runs_across_pools)
        message = _("A %(kind)s job runs in one pool. Across pools, use %(able)s.")
        yield error("kind", message, kind=kind.label, able=able)


def check_elastic(spec: JobSpec) -> Iterator[Finding]:
    if not spec.min_instances or spec.kind not in KINDS:
        return
    field, task = "min_instances", spec.tasks[0]
    if field not in KINDS[spec.kind].options:
        yield error(field, _("Only a PyTorch job can be elastic. Leave this empty."))
    elif len(spec.tasks) > 1:
        yield error(field, _("A cross-pool job cannot be elastic. Leave this empty."))
    elif spec.min_instances > task.instances:
        yield error(
            field, _("This is more than the task's instances. Enter %(limit)d or less."), limit=task.instances
        )
    elif any(role.instances is not None or role.resources or role.flavor for role in task.roles.values()):
        yield error(
            field, _("An elastic job's instances are all alike. Remove the roles' own counts and sizes.")
        )


def check_pools(spec: JobSpec, granted: dict[str, Pool], allowed: QuerySet[Pool]) -> Iterator[Finding]:
    named: list[Pool] = []
    for position, task in enumerate(spec.tasks):
        field, pool = f"tasks.{position}.pool", granted.get(task.pool)
        if pool is None:
            message = _("You have no pool “%(pool)s” in this workspace. You have: %(pools)s.")
            names = ", ".join(allowed.values_list("name", flat=True)) or _("none")
            yield error(field, message, pool=task.pool, pools=names)
        elif pool in named:
            yield error(field, _("A job has one task in each pool, and %(pool)s has one."), pool=pool.name)
        elif pool.local and len(spec.tasks) > 1:
            yield error(field, _("The local pool cannot be part of a cross-pool job."))
        else:
            named.append(pool)


def check_federation(user: User, workspace: Workspace, spec: JobSpec) -> Iterator[Finding]:
    if not spec.federation:
        if len(spec.tasks) > 1:
            yield error("federation", _("A job with several tasks needs a federation of their pools."))
        return
    federation = federations_for(user, workspace).filter(name=spec.federation).first()
    if federation is None:
        yield error("federation", _("You have no federation “%(name)s”."), name=spec.federation)
        return
    members = {pool.name for pool in federation.pools.all()}
    for position, task in enumerate(spec.tasks):
        if task.pool not in members:
            message = _("Pool %(pool)s is not in federation %(name)s.")
            yield error(f"tasks.{position}.pool", message, pool=task.pool, name=federation.name)


def check_open(spec: JobSpec, pools: list[Pool]) -> Iterator[Finding]:
    """Refuse a new job in a closed pool or a federation without a healthy one."""
    for position, pool in enumerate(pools):
        if pool.closed:
            yield error(f"tasks.{position}.pool", _("Pool %(pool)s is closed to new jobs."), pool=pool.name)
    if spec.federation and not Federation.objects.get(name=spec.federation).running:
        yield error("federation", _("This federation has no healthy pool, so it takes no jobs."))


def check_names(resolved: ResolvedSpec) -> Iterator[Finding]:
    """Check that the roles, flavors, storage and examples that the spec names exist."""
    roles = [role.name for role in KINDS[resolved.spec.kind].roles]
    for task in resolved.spec.tasks:
        pool, field = resolved.pools[task.pool], partial(resolved.spec.field_of, task)
        for role in sorted(task.roles.keys() - roles):
            yield error(field(f"roles.{role}"), _("This kind's roles are %(roles)s."), roles=", ".join(roles))
        of_roles = {f"roles.{name}.flavor": role.flavor for name, role in task.roles.items()}
        for path, flavor in ({"flavor": task.flavor} | of_roles).items():
            if flavor and flavor not in pool.flavors:
                message = _("Pool %(pool)s has no flavor “%(name)s”. It has: %(names)s.")
                names = ", ".join(pool.flavors) or _("none")
                yield error(field(path), message, pool=pool.name, name=flavor, names=names)
        for path, name in storage_by_field(task).items():
            if name not in pool.storage:
                message = _("This workspace has no storage “%(name)s” in pool %(pool)s.")
                yield error(field(path), message, name=name, pool=pool.name)
        if task.code and task.code.source == "example" and task.code.example not in examples.catalogue():
            names = ", ".join(examples.catalogue())
            yield error(field("code.example"), _("Choose one of %(kinds)s."), kinds=names)


def storage_by_field(task: Task) -> dict[str, str]:
    """Return what the task mounts."""
    mounted = {f"mounts.{position}.storage": mount.storage for position, mount in enumerate(task.mounts)}
    return mounted | ({"output.storage": task.output.storage} if task.output else {})


def check_counts(resolved: ResolvedSpec) -> Iterator[Finding]:
    spec, kind = resolved.spec, KINDS[resolved.spec.kind]
    counts = [kind.chosen_counts(resolved, task) for task in spec.tasks]
    if sum(sum(each.values()) for each in counts) > MAX_INSTANCES:
        yield error("tasks.0.instances", _("A job has at most %(limit)d instances."), limit=MAX_INSTANCES)
    for task, chosen in zip(spec.tasks, counts, strict=True):
        usual = kind.counts(resolved, task)
        for role in kind.roles:
            count, field = chosen.get(role.name, 0), spec.field_of(task, f"roles.{role.name}.instances")
            if role.leader and count != usual.get(role.name, 0) and (count != 1 or task is not spec.tasks[0]):
                yield error(field, _("A job has one %(role)s."), role=role.label)
        if not any(chosen.get(role.name) for role in kind.roles if role.has_cards):
            yield error(spec.field_of(task, "instances"), _("The task has no instance that computes."))
