"""What each format's reader makes of a manifest: a kind, its roles' pod templates, and the job's settings."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from jobs.submission.importers.context import Context
from jobs.submission.importers.tree import YamlNode

# Each kind's roles, the leader first, with the other names that files give them.
ROLES: dict[str, dict[str, tuple[str, ...]]] = {
    "pytorch": {"master": (), "worker": ()},
    "tensorflow": {"chief": ("master",), "worker": (), "ps": (), "evaluator": ()},
    "mindspore": {"scheduler": (), "worker": ()},
    "mpi": {"launcher": ("master", "mpimaster"), "worker": ("mpiworker",)},
}


@dataclass
class Replicas:
    role: str
    count: int
    template: YamlNode
    last_line: str = ""  # To be added to the role's command.


@dataclass
class Outline:
    kind: str
    replicas: list[Replicas]
    job: dict[str, Any] = field(default_factory=dict)
    # Variables that the file's own controller would have set, as shell text.
    exports: dict[str, str] = field(default_factory=dict)
    command: str | None = None  # The job's own, where the pods' commands only prepare them.
    documents: list[YamlNode] = field(default_factory=list)  # The file's others that it was read from.


def run_policy(policy: YamlNode, context: Context, retries: str = "backoffLimit") -> dict[str, Any]:
    job: dict[str, Any] = {}
    if limit := context.notes.number(policy.at(retries)):
        job["retries"] = {"limit": limit, "on_user_error": True}
        context.notes.add(_("%(name)s became retries of the whole job."), policy.at(retries), name=retries)
    if seconds := context.notes.number(policy.at("activeDeadlineSeconds")):
        job["time_limit_seconds"] = seconds
    for node in (policy.at("cleanPodPolicy"), policy.at("ttlSecondsAfterFinished")):
        if node.take():
            message = _("%(name)s was left out: Trainshed removes the pods and keeps their logs.")
            context.notes.add(message, node, name=node.name)
    return job
