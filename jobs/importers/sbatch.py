"""An sbatch script as a Slurm job. The script stays whole; its directives only fill in the form."""

import math
import re
from collections.abc import Callable
from typing import Any

from django.utils.translation import gettext as _

from jobs.findings import Invalid
from jobs.importers.commands import SCRIPT_PLACEHOLDER
from jobs.importers.context import Context
from jobs.importers.notes import Notes
from jobs.importers.tree import Node, refusal
from jobs.kinds.slurm import directives
from jobs.kinds.slurm.directives import Directive
from jobs.spec import values

HONOURED = ("output", "error", "chdir", "export", "open-mode")
SITE_SPECIFIC = re.compile(
    r"^\s*(module +(load|purge)|ml |conda activate|source +\S*(activate|bashrc))|--container-image"
)


def is_script(text: str) -> bool:
    """In YAML that holds a script, the script's lines are indented."""
    return text.lstrip().startswith("#!") or bool(re.search(r"(?m)^#SBATCH\b", text))


class Request:
    """The directives, each reported once it has been turned into a field."""

    def __init__(self, options: dict[str, Directive], notes: Notes) -> None:
        self.options, self.unused, self.notes = options, dict(options), notes

    def read(self, name: str, convert: Callable[[str], int | None] = directives.count) -> int:
        directive = self.unused.pop(name, None)
        number = convert(directive.value) if directive else 0
        if directive and number is None:
            self.note(_("%(option)s could not be read, so the form's value counts."), directive)
        return number or 0

    def cards(self, name: str) -> int:
        return self.read(name, lambda _value: directives.cards(self.options[name]))

    def note(self, message: str, directive: Directive) -> None:
        self.notes.add(message, Node(line=directive.line), option=directive)


def script_to_spec(script: str, context: Context) -> dict[str, Any]:
    header, notes = directives.parse(script), context.notes
    refuse_unusable(script, header)
    request = Request(header.options, notes)
    name = request.unused.pop("job-name", None)
    nodes, resources = size_of(request)
    if resources.get("accelerators") and context.pool.name and not context.pool.profile.accelerator:
        notes.add(
            _("Pool %(pool)s has no accelerators. Choose another, or set the cards to 0."),
            pool=context.pool.name,
        )
    time_limit = request.read("time", directives.seconds)
    for directive in request.unused.values():
        if directive.name not in HONOURED:
            request.note(_("%(option)s has no field in the form. It stays in the script."), directive)
    note_lines(script, header, notes)
    if not script.lstrip().startswith("#!"):
        notes.add(_("#!/bin/bash was added as the first line."))
        script = f"#!/bin/bash\n{script.lstrip()}"
    notes.add(_("A script names no image. Choose one that has the programs it calls."))
    task = {"pool": context.pool.name, "instances": nodes, "resources": resources or None, "command": script}
    return {
        "name": name.value if name else _("Imported job"),
        "kind": "slurm",
        "workspace": context.workspace,
        "time_limit_seconds": time_limit or None,
        "tasks": [task],
    }


def refuse_unusable(script: str, header: directives.Header) -> None:
    try:
        values.tidy(script)
    except ValueError as problem:
        raise refusal(1, str(problem)) from None
    found = [refusal(problem.line, problem.message) for problem in header.problems]
    for directive in (each for each in header.directives if each.name in directives.SEVERAL_JOBS):
        message = _("%(option)s asks for several jobs. Remove it, and submit each as a job of its own.")
        found.append(refusal(directive.line, message % {"option": directive}))
    if found:
        raise Invalid(finding for each in found[:20] for finding in each.findings)


def size_of(request: Request) -> tuple[int, dict[str, Any]]:
    """The number of nodes, and what each one needs."""
    nodes, tasks, tasks_per_node = map(request.read, ("nodes", "ntasks", "ntasks-per-node"))
    if not nodes:
        nodes = math.ceil(tasks / tasks_per_node) if tasks and tasks_per_node else 1
        if tasks > 1 and not tasks_per_node:
            request.note(_("With no --nodes, %(option)s was put on one worker."), request.options["ntasks"])
    tasks_per_node = tasks_per_node or math.ceil(tasks / nodes) or 1
    cards = max(
        request.cards("gres"),
        request.cards("gpus-per-node"),
        request.cards("gpus-per-task") * tasks_per_node,
        math.ceil(request.cards("gpus") / nodes),
    )
    cpus = request.read("cpus-per-task") * tasks_per_node or request.read("cpus-per-gpu") * cards
    cpus = cpus or (tasks_per_node if tasks_per_node > 1 else 0)
    memory = max(
        request.read("mem", directives.megabytes),
        request.read("mem-per-cpu", directives.megabytes) * (cpus or 1),
        request.read("mem-per-gpu", directives.megabytes) * cards,
    )
    for name in ("gres", "gpus", "gpus-per-node", "gpus-per-task"):
        if name in request.options and re.search(
            r"[A-Za-z,]", request.options[name].value.removeprefix("gpu")
        ):
            request.note(_("Of %(option)s, only the number of cards is kept."), request.options[name])
    size = {"cpu": cpus, "memory": memory and f"{memory}Mi", "accelerators": cards}
    return nodes, {name: amount for name, amount in size.items() if amount}


def note_lines(script: str, header: directives.Header, notes: Notes) -> None:
    for number in (*header.late, *header.indented):
        message = _(
            "sbatch reads no #SBATCH line that is indented or follows a command, so neither did the import."
        )
        notes.add(message, Node(line=number))
    for number, line in enumerate(script.split("\n"), 1):
        if line.lstrip().startswith("#"):
            continue
        if SITE_SPECIFIC.search(line):
            message = _("This relies on the old cluster's modules or files. Check that the image has them.")
            notes.add(message, Node(line=number))
        if found := SCRIPT_PLACEHOLDER.search(line):
            notes.add(
                _("The command seems to hold placeholders: %(names)s. Fill them in."),
                Node(line=number),
                names=found[0],
            )
