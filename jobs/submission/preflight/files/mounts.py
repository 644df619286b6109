"""What a task may mount, and where."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from core.languages import gettext as _
from jobs.planning import Finding, Plan, Task, error, warning
from jobs.planning.plan import CODE_DIR
from jobs.planning.render import labels
from jobs.planning.render.process import link_path
from jobs.planning.render.storage import INPUTS, LINKED, LINKS, all_mounts, is_link, is_read_only
from jobs.planning.render.tools import BUNDLES
from jobs.planning.spec import Mount
from pools.snapshot import PoolSnapshot, StorageSnapshot

# No mount may be one of these, lie inside it, or cover it.
CLOSED = ("/proc", "/sys", "/dev", labels.CONTROL_DIR, labels.STATE_DIR)
# The command could not start without these, but folders inside them are free.
SYSTEM = ("/bin", "/sbin", "/lib", "/lib64", "/usr", "/usr/bin", "/usr/sbin", "/usr/lib", "/var", "/var/run")
MountCheck = Callable[[PoolSnapshot, Mount, list[Mount], str], Iterator[Finding]]


def why_unmountable(storage: StorageSnapshot, pool: PoolSnapshot) -> str:
    if pool.local and storage.type != "host":
        message = _("The local pool can mount only host folders, and “%(name)s” is not one.")
        return message % {"name": storage.name}
    if not storage.mountable:
        message = _(
            "The bucket “%(name)s” cannot be mounted until the pool's admin names a volume claim for it."
        )
        return message % {"name": storage.name}
    return ""


def check_mounts(plan: Plan, task: Task) -> Iterator[Finding]:
    return _check_each(plan, task, all_mounts(plan.resolved.pools[task.pool], task), _check_nesting)


def check_links(plan: Plan, task: Task) -> Iterator[Finding]:
    """Check a local task's mounts, which become links in its working directory."""
    return _check_each(plan, task, task.mounts, _check_link)


def _check_each(plan: Plan, task: Task, mounts: list[Mount], check: MountCheck) -> Iterator[Finding]:
    pool = plan.resolved.pools[task.pool]
    for position, mount in enumerate(task.mounts):
        field = plan.spec.field_of(task, f"mounts.{position}")
        others = [other for other in mounts if other is not mount]
        if why := why_unmountable(pool.storage[mount.storage], pool):
            yield error(f"{field}.storage", why)
        elif why := _clash(plan, task, mount, others) or _clash_with_links(pool, mount, others):
            yield error(f"{field}.path", why)
        else:
            yield from check(pool, mount, others, field)


def _clash(plan: Plan, task: Task, mount: Mount, others: list[Mount]) -> str:
    path = PurePosixPath(mount.path)
    closed = [*CLOSED, *(file.path for file in plan.files), *([BUNDLES] if plan.tools else [])]
    closed += [INPUTS] if plan.spec.after else []
    from_pool = _from_profile(plan.resolved.pools[task.pool])
    if same := next((other for other in others if other.path == mount.path), None):
        if any(same is own for own in task.mounts):
            return _("Another mount has the path %(path)s.") % {"path": path}
        return _("The output folder is mounted at %(path)s. Choose another path.") % {"path": path}
    if mount.path == CODE_DIR and (task.code or plan.resolved.pools[task.pool].local):
        return _("The code directory is at %(path)s. Choose another path.") % {"path": path}
    overlaps = any(_overlap(mount.path, each) for each in closed)
    if overlaps or mount.path in (*SYSTEM, *from_pool):
        return _("The container itself needs %(path)s. Choose a path such as /mnt/data.") % {"path": path}
    return ""


def _clash_with_links(pool: PoolSnapshot, mount: Mount, others: list[Mount]) -> str:
    """Return why the mount cannot be a link, or cannot be beside those that are: see `render.storage`."""
    path = PurePosixPath(mount.path)
    if is_link(pool, mount):
        if PurePosixPath(LINKS) not in path.parents:
            message = _(
                "This workspace has its own folder on “%(name)s”, so a subfolder can be mounted only below "
                "/mnt. Choose a path such as /mnt/data, or leave the subfolder empty."
            )
            return message % {"name": mount.storage}
        taken = [*(other.path for other in others), *_from_profile(pool)]
        if nested := next((other for other in taken if _overlap(mount.path, other)), None):
            message = _("A subfolder of the workspace's own folder cannot lie inside or around %(path)s.")
            return message % {"path": nested}
    elif any(is_link(pool, other) for other in others) and _overlap(mount.path, LINKED):
        return _("The container itself needs %(path)s. Choose a path such as /mnt/data.") % {"path": path}
    return ""


def _from_profile(pool: PoolSnapshot) -> list[str]:
    return [each.path or each.host_path for each in pool.profile.host_mounts]


def _overlap(one: str, other: str) -> bool:
    return PurePosixPath(one).is_relative_to(other) or PurePosixPath(other).is_relative_to(one)


def _check_nesting(pool: PoolSnapshot, mount: Mount, others: list[Mount], field: str) -> Iterator[Finding]:
    inner = [other.path for other in others if PurePosixPath(other.path).is_relative_to(mount.path)]
    if inner and is_read_only(pool, mount):
        message = _(
            "This mount is read-only, so %(inner)s can be mounted inside it only if that folder exists."
        )
        yield warning(f"{field}.path", message, inner=inner[0])


def _check_link(pool: PoolSnapshot, mount: Mount, others: list[Mount], field: str) -> Iterator[Finding]:
    storage, link = pool.storage[mount.storage], link_path(mount)
    read_only = is_read_only(pool, mount)
    if any(PurePosixPath(link).is_relative_to(link_path(other)) for other in others):
        yield error(f"{field}.path", _("On the local pool, one mount cannot lie inside another."))
    elif read_only and not os.path.isdir(Path(storage.path, mount.sub_path)):  # noqa: PTH112 (it never raises)
        message = _("The storage “%(name)s” has no folder “%(path)s”.")
        yield error(f"{field}.sub_path", message, name=storage.name, path=mount.sub_path)
    else:
        message = _(
            "The local pool cannot mount: this folder is linked at %(link)s in the working directory."
        )
        yield warning(f"{field}.path", message, link=link)
        if read_only:
            yield warning(f"{field}.read_only", _("The local pool cannot keep the job from writing here."))
