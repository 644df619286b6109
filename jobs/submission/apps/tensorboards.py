"""A TensorBoard on the output folders of one job or several."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils.translation import gettext as _

from accounts.access import Role, has_role
from accounts.models import User
from jobs.models import Job, State
from jobs.models.access import visible_jobs
from jobs.planning import Invalid, ResolvedSpec, Task, invalid
from jobs.planning.kinds.apps import TensorBoard
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.planning.render.storage import local_output, output_name
from jobs.planning.spec import parse
from jobs.submission import actions
from jobs.submission.apps.outputs import NoOutput, mount_of_output, ran_with, task_like
from pools.access import pools_for
from pools.models import Pool

MAX_JOBS = 32  # A task has no more mounts.
RUNS = "/mnt/runs"
RESOURCES = {"cpu": "1", "memory": "2Gi"}


@dataclass
class Proposal:
    """One TensorBoard runs in one pool and one workspace. It shows those of the jobs that it can reach."""

    spec: dict[str, Any] | None = None  # None if it could show no job.
    pool: Pool | None = None
    shown: list[Job] = field(default_factory=list)
    left_out: dict[Job, str] = field(default_factory=dict)  # With the reason.
    on_nodes: bool = False  # Some output is in a host folder, which other nodes may lack.


def find_jobs(user: User, job_ids: Sequence[str]) -> list[Job]:
    """Return the jobs in the order given. Raises `Invalid`, `Http404` or `PermissionDenied`."""
    wanted = list(dict.fromkeys(filter(None, (each.strip().lower() for each in job_ids))))
    if not 0 < len(wanted) <= MAX_JOBS:
        raise invalid("jobs", _("Choose from 1 to %(limit)d jobs."), limit=MAX_JOBS)
    well_formed = [each for each in wanted if re.fullmatch(JOB_ID_PATTERN, each)]
    found = visible_jobs(user).select_related("workspace").in_bulk(well_formed)
    if len(found) < len(wanted):
        raise Http404
    if not any(has_role(user, each, Role.MEMBER) for each in {job.workspace_id for job in found.values()}):
        raise PermissionDenied(_("TensorBoard runs as a job, which a viewer cannot start."))
    return [found[each] for each in wanted]


def propose(user: User, jobs: Sequence[Job], image: str = "") -> Proposal:
    """Return the TensorBoard that shows the most of these jobs, in the surroundings of one of them."""
    outputs: dict[Job, ResolvedSpec] = {}
    without: dict[Job, str] = {}
    for job in jobs:
        try:
            outputs[job] = ran_with(job)
        except NoOutput as problem:
            without[job] = str(problem)
    proposals: dict[tuple[int, str], Proposal] = {}
    for job, resolved in outputs.items():
        for task in resolved.spec.tasks:
            if (job.workspace_id, task.pool) not in proposals:
                proposals[job.workspace_id, task.pool] = _in_pool_of(user, job, task, outputs, image)
    best = max(proposals.values(), key=lambda each: len(each.shown), default=Proposal())
    best.left_out |= without
    return best


def already_running(user: User, proposal: Proposal) -> Job | None:
    """Return the user's TensorBoard that shows the same folders, if one has not ended."""
    if proposal.spec is None:
        return None
    try:
        wanted = parse(proposal.spec).tasks[0]
    except Invalid:
        return None
    own = visible_jobs(user).filter(owner=user, kind=TensorBoard.name, stop_requested_at=None)
    for job in own.filter(
        state__in=(State.QUEUED, State.STARTING, State.RUNNING), workspace__name=proposal.spec["workspace"]
    ):
        task = Task.model_validate(job.spec["tasks"][0])
        if (task.pool, task.mounts) == (wanted.pool, wanted.mounts) and task.command.endswith(wanted.command):
            return job
    return None


def start(user: User, proposal: Proposal) -> Job:
    """Raises `Invalid`."""
    return already_running(user, proposal) or actions.submit(user, proposal.spec)


def _in_pool_of(user: User, model: Job, task: Task, outputs: dict[Job, ResolvedSpec], image: str) -> Proposal:
    workspace = model.workspace
    pool = pools_for(user, workspace).filter(name=task.pool).first()
    if pool is None or not has_role(user, workspace, Role.MEMBER):
        message = _("You cannot start jobs in pool %(pool)s of workspace %(workspace)s.")
        return Proposal(
            left_out=dict.fromkeys(outputs, message % {"pool": task.pool, "workspace": workspace})
        )
    proposal, offered = Proposal(pool=pool), pool.snapshot(workspace)
    runs: dict[str, Any] = {}  # By output folder, which a job shares with those that continue it.
    for job, resolved in outputs.items():
        try:
            if job.workspace_id != workspace.pk:
                raise NoOutput(_("It belongs to another workspace than %(name)s.") % {"name": workspace})
            name = _run_name(job, resolved)
            if pool.local:
                run: Any = _link(resolved, pool, f"runs/{name}")
            else:
                run = mount_of_output(resolved, pool, offered, f"{RUNS}/{name}")
                proposal.on_nodes |= offered.storage[run["storage"]].type == "host"
        except NoOutput as problem:
            proposal.left_out[job] = str(problem)
        else:
            runs.setdefault(output_name(resolved), run)
            proposal.shown.append(job)
    if not runs:
        return proposal
    ordered = [runs[folder] for folder in sorted(runs)]
    if pool.local:
        own: dict[str, Any] = {"command": "\n".join(["mkdir runs", *ordered, "tensorboard --logdir runs"])}
    else:
        own = {"command": f"tensorboard --logdir {RUNS}", "mounts": ordered, "resources": RESOURCES}
    name = proposal.shown[0].name if len(proposal.shown) == 1 else f"{len(proposal.shown)}-jobs"
    proposal.spec = {
        "name": f"tensorboard-{name}"[:200],
        "description": _("Shows %(jobs)s.") % {"jobs": ", ".join(job.pk for job in proposal.shown)},
        "kind": TensorBoard.name,
        "workspace": workspace.name,
        "env": outputs[model].spec.env,
        "stop_grace_seconds": 5,
        "tasks": [task_like(task) | {"resources": {}} | own | ({"image": image} if image else {})],
    }
    return proposal


def _run_name(job: Job, resolved: ResolvedSpec) -> str:
    """Return the name under which TensorBoard lists the job."""
    words = re.sub(r"[^\w.=+-]+", "-", job.name)[:48].strip("-.")
    return "-".join(filter(None, (words, output_name(resolved))))


def _link(resolved: ResolvedSpec, pool: Pool, path: str) -> str:
    if pool.name not in resolved.pools:
        raise NoOutput(_("Its output is in a cluster, which the local pool cannot mount."))
    return shlex.join(["ln", "-s", str(local_output(resolved, pool.name)), path])
