"""A notebook or a code-server in the surroundings of a job."""

from typing import Any

from django.utils.translation import gettext as _

from accounts.models import User
from jobs.models import Job
from jobs.planning import KINDS, JobSpec
from jobs.planning.kinds.apps import CodeServer, Notebook
from jobs.planning.render.storage import local_output
from jobs.submission.apps.outputs import NoOutput, mount_of_output, ran_with, task_like

EDITORS = (Notebook.name, CodeServer.name)
JOB_OUTPUT_MOUNT = "/mnt/job-output"
SAME_AS_JOB = {"flavor", "resources", "code", "mounts", "output"}


def notebook_spec(user: User, job: Job, kind: str = Notebook.name) -> dict[str, Any]:
    """Return a spec with the job's image, code, mounts and variables, and the size of one of its instances.

    The job's output is in $JOB_OUTPUT_DIR, read-only. Only its owner gets its secret variables.
    """
    spec = JobSpec.model_validate(job.spec)
    first = spec.tasks[0].model_copy(update={"pool": job.pool_names[0]})
    task = task_like(first) | first.model_dump(mode="json", include=SAME_AS_JOB, exclude_defaults=True)
    task["command"] = KINDS[kind].default_command
    if first.code and first.code.source == "git" and first.pool in job.commits:
        task["code"]["ref"] = job.commits[first.pool]
    if first.code and job.owner_id != user.pk:
        task["code"].pop("token", None)  # A token's name means something only to its owner.
    env = dict(spec.env)
    if folder := _add_output(job, task):
        env["JOB_OUTPUT_DIR"] = folder
    return {
        "name": f"{kind}-{job.name}"[:200],
        "description": _("In the surroundings of job %(id)s.") % {"id": job.pk},
        "kind": kind,
        "workspace": job.workspace.name,
        "env": env,
        "secret_env": spec.secret_env if job.owner_id == user.pk else {},
        "tasks": [task],
    }


def _add_output(job: Job, task: dict[str, Any]) -> str:
    """Mount the job's output in the task if it has any, and return where that is."""
    try:
        resolved = ran_with(job)
        pool = job.pools.select_related("profile").filter(name=task["pool"]).first()
        if pool is None:
            return ""
        if pool.local:
            return str(local_output(resolved, pool.name))
        mount = mount_of_output(resolved, pool, pool.snapshot(job.workspace), JOB_OUTPUT_MOUNT)
    except NoOutput:
        return ""
    others = [each for each in task.get("mounts", []) if each["path"] != JOB_OUTPUT_MOUNT]
    task["mounts"] = [*others, mount]
    return JOB_OUTPUT_MOUNT
