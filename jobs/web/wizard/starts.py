"""What the wizard can start from: a job, a template, an example, or nothing."""

import re
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from django.http import Http404, QueryDict
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from accounts.access import Role, workspaces_for
from accounts.models import User
from jobs.admission.waiting import explain
from jobs.models import Job
from jobs.models.access import visible_jobs, visible_sweeps
from jobs.planning import KINDS, Invalid, examples
from jobs.planning.plan import JOB_ID_PATTERN
from jobs.submission.apps import tensorboards
from jobs.submission.apps.notebooks import EDITORS, notebook_spec
from jobs.submission.job_templates import visible_templates
from pools.access import pools_for


@dataclass(frozen=True)
class Start:
    spec: dict[str, Any]
    origin: str = ""  # A sentence on where the values come from.
    cloned: str = ""  # The job whose secret values its owner need not type again.
    notes: list[str] = field(default_factory=list)
    sweep: dict[str, Any] | None = None  # Its settings. If empty, they are only unfolded.


def start_from(user: User, query: QueryDict) -> Start:
    if query.get("sweep"):
        return sweep_clone(user, query.get("sweep", ""))
    start = job_start_from(user, query)
    return replace(start, sweep={}) if "sweep" in query else start


def job_start_from(user: User, query: QueryDict) -> Start:
    if "after" in query:
        return follower(job_named(user, query.get("after", "")))
    if "clone" in query:
        return clone(user, job_named(user, query.get("clone", "")), query.get("instead", ""))
    if "continue" in query:
        return continuation(job_named(user, query.get("continue", "")))
    if "like" in query:
        return editor(user, job_named(user, query.get("like", "")), query.get("kind", ""))
    if "tensorboard" in query:
        return tensorboard(user, query.getlist("tensorboard"))
    if "template" in query:
        return from_template(user, query.get("template", ""))
    if "example" in query:
        return from_example(user, query.get("example", ""))
    spec = {name: query[name] for name in ("kind", "workspace", "federation") if name in query}
    spec["cross_pool"] = query.get("federation", "")
    kind = KINDS.get(query.get("kind", ""))
    return Start(spec | {"tasks": [{"pool": query.get("pool"), "command": kind and kind.default_command}]})


def job_named(user: User, job_id: str) -> Job:
    if not re.fullmatch(JOB_ID_PATTERN, job_id):
        raise Http404
    return get_object_or_404(visible_jobs(user), pk=job_id)


def clone(user: User, job: Job, instead: str) -> Start:
    waiting = explain(job, user) if instead else None
    for alternative in waiting.alternatives if waiting else ():
        if alternative.label == instead:
            origin = _("“%(name)s”, changed so that it can start now. The original waits until you stop it.")
            return Start(alternative.spec, origin % {"name": job.name}, job.id)
    return Start(job.spec | {"continues": None}, _("A clone of “%(name)s”.") % {"name": job.name}, job.id)


def continuation(job: Job) -> Start:
    origin = _("Continues “%(name)s”: $OUTPUT_DIR is the same folder, with its checkpoints.")
    return Start(job.spec | {"continues": job.output_name}, origin % {"name": job.name}, job.id)


def follower(job: Job) -> Start:
    """Start from the job's image, code and pool, with a command still to be given."""
    task = {name: value for name, value in job.spec["tasks"][0].items() if name not in ("command", "roles")}
    shared = {
        name: job.spec[name] for name in ("workspace", "labels", "env", "secret_env") if name in job.spec
    }
    origin = _("Runs after “%(name)s”, whose output folder is $INPUT_DIR.") % {"name": job.name}
    return Start(
        shared | {"kind": "single", "after": [job.id], "tasks": [task | {"instances": 1}]}, origin, job.id
    )


def sweep_clone(user: User, sweep_id: str) -> Start:
    if not re.fullmatch(JOB_ID_PATTERN, sweep_id):
        raise Http404
    sweep = get_object_or_404(visible_sweeps(user), pk=sweep_id)
    trial = visible_jobs(user).filter(trial__sweep=sweep).first()
    origin = _("A clone of “%(name)s”.") % {"name": sweep.name}
    return Start(sweep.spec, origin, trial.id if trial else "", sweep=sweep.stored_settings | {"seed": None})


def editor(user: User, job: Job, kind: str) -> Start:
    origin = _("With the image, code, mounts and variables of “%(name)s”, and the size of one instance.")
    spec = notebook_spec(user, job, kind if kind in EDITORS else EDITORS[0])
    return Start(spec, origin % {"name": job.name}, job.id)


def tensorboard(user: User, job_ids: list[str]) -> Start:
    try:
        spec = tensorboards.propose(user, tensorboards.find_jobs(user, job_ids)).spec
    except Invalid:
        spec = None
    if spec is None:
        raise Http404
    return Start(spec)


def from_template(user: User, template_id: str) -> Start:
    if not re.fullmatch(r"[0-9]{1,18}", template_id):
        raise Http404
    template = get_object_or_404(visible_templates(user), pk=template_id)
    return Start(template.spec, _("From the template “%(name)s”.") % {"name": template.name})


def from_example(user: User, name: str) -> Start:
    """Start from an example.

    It names the local pool or a made-up cluster, and goes to the nearest that the user has.
    """
    if name not in examples.catalogue():
        raise Http404
    spec = deepcopy(examples.find(name).spec)
    task = spec["tasks"][0]
    places = [
        (pool, workspace)
        for workspace in workspaces_for(user, Role.MEMBER)
        for pool in pools_for(user, workspace).filter(closed=False)
    ]
    wants_local = task.pop("pool") == "local"
    if places:
        pool, workspace = min(
            places, key=lambda place: (place[0].local != wants_local, not place[0].reachable)
        )
        spec["workspace"], task["pool"] = workspace.name, pool.name
        if pool.local:
            task.pop("image", None)
    return Start(spec, _("From the example “%(name)s”.") % {"name": spec["name"]})
