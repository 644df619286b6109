"""From a file's Kubernetes documents to a spec."""

import re
import shlex
from typing import Any

from django.utils.translation import gettext as _

from core.variables import NAME
from jobs.planning import KINDS
from jobs.submission.importers import formats
from jobs.submission.importers.context import Context
from jobs.submission.importers.outline import Outline
from jobs.submission.importers.pods import Workload, note_metadata, template_to_workload
from jobs.submission.importers.surroundings import note_surroundings
from jobs.submission.importers.tree import YamlNode, refusal, take_all

# What `kubectl get -o yaml` adds. It describes an old run, not the job.
BOOKKEEPING = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
SERVING_ROLES = ("ps", "scheduler")  # They get no cards unless they ask, and are not counted in `instances`.
ONLY_WAITS = re.compile(r"\b(sshd|sleep|tail -f)\b")
SETS_RANKS_ITSELF = re.compile(r"torchrun|torch\.distributed\.(run|launch)")


def manifests_to_spec(documents: list[YamlNode], context: Context) -> dict[str, Any]:
    jobs = [document for document in documents if formats.format_of(document)]
    if not jobs:
        message = _(
            "Trainshed cannot import a %(kind)s. It imports %(formats)s, sbatch scripts and its own specs."
        )
        kind = documents[0].at("kind").word()[:100]
        raise refusal(documents[0].line, message, kind=kind, formats=", ".join(formats.FORMATS))
    context.objects = {(each.at("kind").word().lower(), name_of(each)): each for each in documents}
    used, convert = same_group(jobs), formats.format_of(jobs[0])
    assert convert is not None
    outline = formats.pod_group(used, context) if len(used) > 1 else convert(used[0], context)
    spec = {"name": name_of(used[0]).rstrip("-") or _("Imported job")} | outline_to_spec(outline, context)
    context.notes.unfilled(used[0].at("metadata", "name"))
    used += outline.documents
    for document in used:
        document.at("apiVersion").take()
        note_metadata(document.at("metadata"), context)
        if take_all([document.at("status"), *map(document.at("metadata").at, BOOKKEEPING)]):
            context.notes.add(_("The status and the metadata that the cluster wrote were left out."))
        context.notes.list_unread(document)
    imported = set(used)
    for other in (document for document in documents if document not in imported):
        message = _("The %(kind)s “%(name)s” is not created: an import makes one job, and nothing else.")
        context.notes.add(message, other, kind=other.at("kind").word(), name=name_of(other))
    return spec


def name_of(document: YamlNode) -> str:
    name, stem = (document.at("metadata", key).word() for key in ("name", "generateName"))
    return name or stem


def same_group(jobs: list[YamlNode]) -> list[YamlNode]:
    """Return the first job, or all the pods of the first one's group."""
    groups = [job.at("metadata", "labels", formats.POD_GROUP).word() for job in jobs]
    return [job for job, group in zip(jobs, groups, strict=True) if group and group == groups[0]] or jobs[:1]


def outline_to_spec(outline: Outline, context: Context) -> dict[str, Any]:
    counts, workloads = read_roles(outline, context)
    # The task describes the workers, and other roles say how they differ.
    base = workloads.get("worker") or next(iter(workloads.values()))
    everyone = [base, *(workload for workload in workloads.values() if workload is not base)]
    for other in everyone[1:]:
        move_own_variables(other, base, context)
    command = workloads.get("launcher", base).command if outline.command is None else outline.command
    roles = {role: differences(role, workload, base, command) for role, workload in workloads.items()}
    instances, own_counts = count_instances(outline.kind, counts, context)
    for role, count in own_counts.items():
        roles.setdefault(role, {})["instances"] = count
    if "launcher" in workloads and len(workloads) > 1:
        # Operators run no rank in a launcher, unless it has cards or the file says so.
        if "accelerators" not in workloads["launcher"].resources:
            outline.job.setdefault("launcher_slots", 0)
        context.notes.add(_("The launcher counts as an instance. The review step shows the hostfile."))
    if not base.resources:
        context.notes.add(_("The file names no usable size, so the pool's default is used."))
    mounts = shared([{mount["path"]: mount for mount in each.mounts} for each in everyone], context)
    task = {
        "pool": context.pool.name,
        "instances": instances,
        **shared([each.task for each in everyone], context),
        "command": command,
        "resources": base.resources or None,
        "roles": {role: own for role, own in roles.items() if own},
        "mounts": list(mounts.values()),
    }
    given = {*outline.job.get("env", {}), *(name for each in everyone for name in each.environment.names)}
    for text in dict.fromkeys([*(each.command for each in everyone), command]):
        note_surroundings(text, outline.kind, given, context)
    return {
        "kind": outline.kind,
        "workspace": context.workspace,
        **shared([each.job for each in everyone], context),
        **outline.job,
        "env": outline.job.get("env", {}) | shared([each.environment.plain for each in everyone], context),
        "secret_env": shared([each.environment.secret for each in everyone], context),
        "tasks": [task],
    }


def read_roles(outline: Outline, context: Context) -> tuple[dict[str, int], dict[str, Workload]]:
    counts: dict[str, int] = {}
    workloads: dict[str, Workload] = {}
    launched = any(each.role == "launcher" and each.count for each in outline.replicas)
    for replicas in outline.replicas:
        if not replicas.count:
            replicas.template.take()
            continue
        if replicas.role == "evaluator" and replicas.template.take():
            context.notes.add(_("The Evaluator was left out. Run it as a job of its own."), replicas.template)
            continue
        counts[replicas.role] = counts.get(replicas.role, 0) + replicas.count
        if replicas.role in workloads:
            replicas.template.take()
            context.notes.add(_("These pods now run like the other workers."), replicas.template)
            continue
        runs_command = replicas.role == "launcher" or not launched or prepares(replicas.template)
        if outline.command is not None:
            runs_command = has_command(replicas.template)
        workload = template_to_workload(replicas.template, context, outline.kind, runs_command)
        workload.command = f"{workload.command}\n{replicas.last_line}".strip()
        if outline.command is not None and workload.environment.exports:
            workload.command = workload.command or "true"  # For the exports to stand before.
        workload.command = with_exports(workload, outline.exports, context)
        workloads[replicas.role] = workload
    if not workloads:
        raise refusal(
            outline.replicas[0].template.line, _("Every role has 0 replicas, so there is nothing to run.")
        )
    return counts, workloads


def has_command(template: YamlNode) -> bool:
    first = template.at("spec", "containers").entries()[:1]
    return any(each.at("command") or each.at("args") for each in first)


def prepares(template: YamlNode) -> bool:
    """Return whether an MPI worker has a command that does more than wait for mpirun."""
    containers = template.at("spec", "containers").entries()
    text = " ".join(each.at(key).all_text() for each in containers for key in ("command", "args"))
    return any(each.at("command") for each in containers) and not ONLY_WAITS.search(text)


def with_exports(workload: Workload, from_controller: dict[str, str], context: Context) -> str:
    """Start the command by setting what the program would have found in its variables."""
    command, environment = workload.command, workload.environment
    launcher_sets_them = SETS_RANKS_ITSELF.search(command)
    needed = {
        name: value
        for name, value in from_controller.items()
        if name not in environment.plain and (not launcher_sets_them or re.search(rf"\b{name}\b", command))
    }
    line = "export " + " ".join(f"{name}={value}" for name, value in (needed | environment.exports).items())
    if needed:
        context.notes.add(
            _("The command needs the line “%(line)s”, which stands in for the file's controller."), line=line
        )
    return f"{line}\n{command}" if command and (needed or environment.exports) else command


def move_own_variables(workload: Workload, base: Workload, context: Context) -> None:
    """Move a role's own values into its command, since a job's variables are the same for all roles."""
    own = workload.environment.plain
    for name, usual in base.environment.plain.items():
        if workload.command and own.get(name, usual) != usual and NAME.fullmatch(name):
            workload.command = f"export {name}={shlex.quote(own[name])}\n{workload.command}"
            own[name] = usual
            context.notes.add(
                _("%(name)s differs by role, so a line in the role's command sets it."), name=name
            )


def differences(role: str, workload: Workload, base: Workload, command: str) -> dict[str, Any]:
    own: dict[str, Any] = {}
    if workload.command not in ("", command):
        own["command"] = workload.command
    if workload.resources != base.resources or (role in SERVING_ROLES and "accelerators" in base.resources):
        own["resources"] = workload.resources
    return own


def shared(by_role: list[dict[str, Any]], context: Context) -> dict[str, Any]:
    """Return the union of settings that a job has once for all roles. The first to name one wins."""
    union: dict[str, Any] = {}
    for settings in by_role:
        for name, value in settings.items():
            if union.setdefault(name, value) != value:
                context.notes.add(_("The roles differ in %(name)s. All now have the workers'."), name=name)
    if partial := [name for name in union if any(name not in settings for settings in by_role)]:
        context.notes.add(
            _("Only some roles had these, and now all do: %(names)s."), names=", ".join(partial)
        )
    return union


def count_instances(kind: str, counts: dict[str, int], context: Context) -> tuple[int, dict[str, int]]:
    """Return a task's `instances`, and the roles whose number does not follow from it."""
    leader = KINDS[kind].roles[0].name
    apart = {role: count for role, count in counts.items() if role in SERVING_ROLES}
    if counts.get(leader, 0) > 1:
        context.notes.add(_("A job has one %(role)s. The others became workers."), role=leader)
    elif leader not in counts and leader not in SERVING_ROLES and kind != "single":
        context.notes.add(_("The first worker became the %(role)s."), role=leader)
    return max(1, sum(counts.values()) - sum(apart.values())), apart
