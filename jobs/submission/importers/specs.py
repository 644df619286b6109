"""Trainshed's own format, and the last check of every imported spec."""

from typing import Any

from django.utils.translation import gettext as _
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from jobs.planning import Invalid, JobSpec
from jobs.planning.spec import parse
from jobs.planning.spec.parsing import MAX_FINDINGS, to_finding
from jobs.planning.spec.sweep import SweepSettings
from jobs.submission.importers.notes import PLACEHOLDER, Notes
from jobs.submission.importers.tree import YamlNode, refusal

# Stand-ins for required fields, so that the rest of an unfinished spec can be checked and tidied.
BLANK = "blank-to-fill-in"
Path = tuple[str | int, ...]


def document_to_spec(document: YamlNode, pool: str, workspace: str, notes: Notes) -> dict[str, Any]:
    """Read Trainshed's own format.

    A mistake is refused, not mended: the CLI would submit the mended job unseen.
    """
    data, tasks = document.plain(), document.at("tasks").entries()
    if pool and len(tasks) == 1 and tasks[0].fields():
        replace(data["tasks"][0], "pool", pool, notes)
        if any([data["tasks"][0].pop("other_pools", None), data.pop("split", None)]):
            notes.add(_("The job's other pools were left out."))
    elif pool:
        notes.add(_("A cross-pool job keeps its own pools."))
    if workspace:
        replace(data, "workspace", workspace, notes)
    fill_blanks(data)
    unfilled, mistakes = [], []
    for fault in validation_errors(data):
        node = find(document, fault["loc"])
        is_text = isinstance(fault["input"], str) and fault["type"] != "extra_forbidden"
        if is_text and PLACEHOLDER.search(fault["input"]):
            notes.add(_("%(name)s holds a placeholder. Fill it in."), node, name=dotted(fault["loc"]))
            unfilled.append(fault["loc"])
        else:
            mistakes += refusal(node.line, f"{dotted(fault['loc'])}: {to_finding(fault).message}").findings
    if mistakes:
        raise Invalid(mistakes[:MAX_FINDINGS])
    remove(data, unfilled)
    return data


def document_to_sweep(document: YamlNode) -> dict[str, Any]:
    """Return the settings that stand beside a sweep's spec."""
    try:
        settings = SweepSettings.model_validate(
            {key: part for key, part in document.plain().items() if key != "spec"}
        )
    except ValidationError as failure:
        faults = (
            (find(document, each["loc"]).line, to_finding(each)) for each in failure.errors()[:MAX_FINDINGS]
        )
        raise Invalid(
            refusal(line, f"{each.field}: {each.message}").findings[0] for line, each in faults
        ) from None
    return {name: value for name, value in settings.stored().items() if name in settings.model_fields_set}


def finish(data: dict[str, Any], notes: Notes) -> dict[str, Any]:
    """Drop, with a note, every value that a spec cannot hold. Required fields may remain to be filled in."""
    fill_blanks(data)
    while found := validation_errors(data):
        for fault in found:
            message = _("%(name)s was left out. %(cause)s")
            notes.add(message, name=dotted(fault["loc"]), cause=to_finding(fault).message)
        if not remove(data, [fault["loc"] for fault in found]):
            break
        fill_blanks(data)
    spec = parse(data)
    stored = spec.stored() | ({"secret_env": spec.secret_env} if spec.secret_env else {})
    for part in (stored, *stored["tasks"]):
        for name in [name for name, value in part.items() if value == BLANK]:
            del part[name]
            notes.add(_("Still to fill in: %(name)s."), name=name)
    return stored


def replace(data: dict[str, Any], name: str, value: str, notes: Notes) -> None:
    if str(data.get(name) or value).strip().lower() != value:
        notes.add(_("%(name)s was changed from %(old)s to %(new)s."), name=name, old=data[name], new=value)
    data[name] = value


def fill_blanks(data: dict[str, Any]) -> None:
    tasks = [task for task in data.get("tasks") or [] if isinstance(task, dict)]
    takes_any_pool = data.get("federation") and len(tasks) == 1 and not tasks[0].get("other_pools")
    required = ("command",) if takes_any_pool else ("pool", "command")
    for part, name in [(data, "name"), *((task, name) for task in tasks for name in required)]:
        part[name] = part.get(name) or BLANK


def validation_errors(data: dict[str, Any]) -> list[ErrorDetails]:
    try:
        JobSpec.model_validate(data)
    except ValidationError as failure:
        return failure.errors()
    return []


def dotted(path: Path) -> str:
    return ".".join(str(step)[:100] for step in path if step != "[key]")


def find(document: YamlNode, path: Path) -> YamlNode:
    """Return the node at a path, or the nearest one above it."""
    node = document
    for step in path:
        if isinstance(node.value, dict) and step in node.value:
            node = node.value[str(step)]
        elif isinstance(node.value, list) and isinstance(step, int):
            node = node.value[step]
    return node


def remove(data: dict[str, Any], paths: list[Path]) -> bool:
    """Remove the value at each path or, where it is missing, the part that lacks it."""
    to_delete: dict[int, tuple[Any, set[Any]]] = {}
    for path in paths:
        parent, key, value = None, None, data
        for step in path:
            if not isinstance(value, list) and not (isinstance(value, dict) and step in value):
                break
            parent, key, value = value, step, value[step]
        if parent is not None:
            to_delete.setdefault(id(parent), (parent, set()))[1].add(key)
    for parent, keys in to_delete.values():
        for key in sorted(keys, reverse=True):
            del parent[key]
    return bool(to_delete)
