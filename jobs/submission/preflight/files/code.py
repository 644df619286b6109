"""The code directory's fields, and whether the pool has the tools that the job needs."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from accounts.models import User, Workspace
from core.languages import gettext as _
from jobs.files import origins
from jobs.planning import KINDS, Finding, Plan, Task, error, warning
from jobs.planning.render import tools
from jobs.planning.render.fetching import plan_fetch
from jobs.planning.spec import Code
from jobs.submission.preflight.files.mounts import why_unmountable
from pools.models import Pool
from pools.snapshot import PoolSnapshot

# The first of each is required.
FIELDS = {
    "bucket": ("address",),
    "git": ("address", "ref", "token"),
    "volume": ("storage", "path"),
    "upload": ("upload",),
    "example": ("example",),
}
GIT_URL = re.compile(r"(https?|git)://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/[^?#]+", re.IGNORECASE)
SSH_URL = re.compile(r"(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/])(.+)")
# What git forbids in a ref, or would read as an option or a refspec.
BAD_REF = re.compile(r"^[-+/]|[\s~^:?*\[\\]|\.\.|@\{")


def check_code(plan: Plan, task: Task, user: User, workspace: Workspace) -> Iterator[Finding]:
    code = task.code
    if code is None:
        return
    used = FIELDS[code.source]
    for name in sorted(code.model_dump(exclude_defaults=True).keys() - {"source", *used}):
        message = _("This is ignored when the code's source is “%(source)s”.")
        yield warning(plan.spec.field_of(task, f"code.{name}"), message, source=code.source)
    try:
        if not getattr(code, used[0]):
            raise origins.Missing(used[0], _("This field is required."))
        if code.source == "git":
            _check_git(code, user, workspace)
        elif code.source == "volume":
            _check_volume(code, plan.resolved.pools[task.pool])
        elif task.pool not in plan.resolved.origins:
            origins.origin(code, Pool.objects.get(name=task.pool), workspace)
    except origins.Missing as missing:
        yield missing.finding(plan.spec, task)


def _check_git(code: Code, user: User, workspace: Workspace) -> None:
    refuse = partial(origins.Missing, "address")
    if re.match(r"https?://[^/]*@", code.address, re.IGNORECASE):
        raise refuse(_("Take the user name and password out of the URL, and store them as a git token."))
    if ssh := SSH_URL.fullmatch(code.address):
        message = _("SSH is not supported. Use %(url)s, with a git token if the repository is private.")
        raise refuse(message, url=f"https://{ssh[1]}/{ssh[2]}")
    try:
        valid = GIT_URL.fullmatch(code.address) and urlsplit(code.address).port != 0
    except ValueError:
        valid = False
    if not valid:
        raise refuse(_("Write the repository's URL as https://SERVER/GROUP/NAME.git."))
    if BAD_REF.search(code.ref):
        raise origins.Missing("ref", _("“%(ref)s” is not the name of a branch, tag or commit."), ref=code.ref)
    if code.token:
        origins.find_token(code, user, workspace)


def _check_volume(code: Code, pool: PoolSnapshot) -> None:
    storage = pool.storage.get(code.storage)
    if storage is None:
        message = _("This workspace has no storage “%(name)s” in pool %(pool)s.")
        raise origins.Missing("storage", message, name=code.storage, pool=pool.name)
    if why := why_unmountable(storage, pool):
        raise origins.Missing("storage", why)
    if pool.local and not os.path.isdir(Path(storage.path, code.path)):  # noqa: PTH112 (it never raises)
        message = _("The storage “%(name)s” has no folder “%(path)s”.")
        raise origins.Missing("path", message, name=storage.name, path=code.path)


def check_tools(plan: Plan, task: Task) -> Iterator[Finding]:
    pool, fetch = plan.resolved.pools[task.pool], plan_fetch(plan, task.pool)
    field_of = partial(plan.spec.field_of, task)
    if plan.tools and not pool.tools_image:
        message = _(
            "%(kind)s jobs need the tools image, and pool %(pool)s has none. Ask its admin to set one."
        )
        yield error(field_of("pool"), message, kind=KINDS[plan.spec.kind].label, pool=pool.name)
    if fetch and not fetch.script and not pool.tools_image:
        message = _(
            "Fetching this code needs the tools image, and pool %(pool)s has none. Ask its admin to set one, "
            "or use a volume or an upload."
        )
        yield error(field_of("code.source"), message, pool=task.pool)
    asked = tools.asked_version(plan.resolved, pool.name)
    tags = [tools.repository_and_tag(pool)[1], *pool.tools_tags] if pool.tools_image else []
    listed = list(dict.fromkeys(tags))
    if asked and asked not in listed:
        name = f"env.{tools.VERSION_VARIABLE}"
        message = _(
            "Pool %(pool)s lists no tools image “%(tag)s”, so its default is used. It lists: %(tags)s."
        )
        field = field_of(name) if tools.VERSION_VARIABLE in task.env else name
        yield warning(field, message, pool=pool.name, tag=asked[:128], tags=", ".join(listed) or _("none"))
