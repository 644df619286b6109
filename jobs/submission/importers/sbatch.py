"""An sbatch script as a Slurm job. Its directives fill in the form, and stay in the script."""

import math
import re
from collections.abc import Callable
from itertools import chain
from typing import Any

from django.utils.translation import gettext as _

from jobs.planning import Invalid
from jobs.planning.kinds.slurm import directives
from jobs.planning.kinds.slurm.config import JOB_ID
from jobs.planning.kinds.slurm.directives import Directive
from jobs.planning.spec import values
from jobs.planning.spec.sweep import MAX_TRIALS
from jobs.submission.importers.commands import SCRIPT_PLACEHOLDER
from jobs.submission.importers.context import USES_CARDS, Context
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.pyxis import take_container
from jobs.submission.importers.surroundings import note_surroundings
from jobs.submission.importers.tree import refusal

HONOURED = ("output", "error", "chdir", "export", "open-mode")
CARD_OPTIONS = ("gres", "gpus", "gpus-per-node", "gpus-per-task")
HAS_MODEL = re.compile(r"[A-Za-z,]")  # As in gpu:a100:4, or a list.
PROCESSES_OF_A_NODE = re.compile(r"(?:nproc[-_]per[-_]node|GPUS_PER_NODE)[= ]+([0-9]{1,3})\b", re.IGNORECASE)


def is_script(text: str) -> bool:
    """Return whether the text is a batch script. In YAML that holds one, the script's lines are indented."""
    return text.lstrip().startswith("#!") or bool(re.search(r"(?m)^#SBATCH\b", text))


class SbatchOptions:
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
        self.notes.add(message, directive.line, option=directive)


def script_to_spec(script: str, context: Context) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """Return the spec, and a sweep's settings if the script is a job array."""
    header, notes = directives.parse(script), context.notes
    refuse_unusable(script, header)
    request = SbatchOptions(header.options, notes)
    name = request.unused.pop("job-name", None)
    sweep, env = (
        array_to_sweep(request.unused.pop("array"), notes) if "array" in request.unused else (None, {})
    )
    nodes, resources = size_of(request, script, context)
    if resources.get("accelerators") and context.pool.name and not context.pool.profile.accelerator:
        notes.add(
            _("Pool %(pool)s has no accelerators. Choose another, or ask for none."),
            pool=context.pool.name,
        )
    time_limit = request.read("time", directives.seconds)
    for directive in request.unused.values():
        if directive.name not in HONOURED and "container-" not in directive.name:
            request.note(_("%(option)s has no field in the form. It stays in the script."), directive)
    note_lines(script, header, notes)
    note_surroundings(script, "slurm", {*env, directives.ARRAY_INDEX} if sweep else set(), context)
    script, image = take_container(script, notes)
    if not script.lstrip().startswith("#!"):
        notes.add(_("#!/bin/bash was added as the first line."))
        script = f"#!/bin/bash\n{script.lstrip()}"
    if not image:
        notes.add(_("A script names no image. Choose one that has the programs it calls."))
    task = {"pool": context.pool.name, "instances": nodes, "resources": resources or None, "command": script}
    spec = {
        "name": name.value if name else _("Imported job"),
        "kind": "slurm",
        "workspace": context.workspace,
        "time_limit_seconds": time_limit or None,
        "env": env,
        "tasks": [task | {"image": image}],
    }
    return spec, sweep


def array_to_sweep(directive: Directive, notes: Notes) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a sweep with a trial for each index, and the variables that all of them get."""
    if not (array := directives.array(directive.value)):
        raise refusal(directive.line, _("%(option)s could not be read."), option=directive)
    ranges, limit = array
    if sum(map(len, ranges)) > MAX_TRIALS:
        message = _("%(option)s has more tasks than the %(limit)d trials of a sweep. Divide it.")
        raise refusal(directive.line, message, option=directive, limit=MAX_TRIALS)
    indexes = sorted(set(chain(*ranges)))
    notes.add(_("%(option)s became a sweep, with a trial for each index."), directive.line, option=directive)
    facts = {"COUNT": len(indexes), "MIN": indexes[0], "MAX": indexes[-1], "STEP": ranges[0].step}
    env = {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in facts.items()}
    running = {"max_running": min(limit, MAX_TRIALS)} if limit else {}
    return {"parameters": {directives.ARRAY_INDEX: indexes}, **running}, env | {
        "SLURM_ARRAY_JOB_ID": str(JOB_ID)
    }


def refuse_unusable(script: str, header: directives.Header) -> None:
    try:
        values.tidy(script)
    except ValueError as problem:
        raise refusal(1, str(problem)) from None
    found = [refusal(problem.line, problem.message) for problem in header.problems]
    for directive in (each for each in header.directives if each.name == "hetjob"):
        message = _("%(option)s asks for several jobs. Remove it, and submit each as a job of its own.")
        found.append(refusal(directive.line, message, option=directive))
    if found:
        raise Invalid(finding for each in found[:20] for finding in each.findings)


def size_of(request: SbatchOptions, script: str, context: Context) -> tuple[int, dict[str, Any]]:
    """Return the number of nodes, and what each one needs."""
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
    if not request.options.keys() & CARD_OPTIONS:
        cards = implied_cards(request, script, context)
    cpus = request.read("cpus-per-task") * tasks_per_node or request.read("cpus-per-gpu") * cards
    cpus = cpus or (tasks_per_node if tasks_per_node > 1 else 0)
    memory = max(
        request.read("mem", directives.megabytes),
        request.read("mem-per-cpu", directives.megabytes) * (cpus or 1),
        request.read("mem-per-gpu", directives.megabytes) * cards,
    )
    for name in CARD_OPTIONS:
        if name in request.options and HAS_MODEL.search(request.options[name].value.removeprefix("gpu")):
            request.note(_("Of %(option)s, only the number of accelerators is kept."), request.options[name])
    size = {"cpu": cpus, "memory": memory and f"{memory}Mi", "accelerators": cards}
    return nodes, {name: amount for name, amount in size.items() if amount}


def implied_cards(request: SbatchOptions, script: str, context: Context) -> int:
    """Return the accelerators of a script that names none. With --exclusive it had all of its nodes'."""
    exclusive, uses_cards = request.options.get("exclusive"), USES_CARDS.search(script)
    may_have_cards = context.pool.profile.accelerator or not context.pool.name
    if exclusive and not exclusive.value:
        written = PROCESSES_OF_A_NODE.search(script) if uses_cards and may_have_cards else None
        if cards := context.cards_of_a_node or (int(written[1]) if written else 0):
            del request.unused["exclusive"]
            message = _(
                "--exclusive takes whole nodes, so each worker got %(cards)s %(unit)ss. "
                "Change that if it needs fewer."
            )
            request.notes.add(message, exclusive.line, cards=cards, unit=context.pool.profile.unit)
            return cards
    if uses_cards or (exclusive and context.pool.profile.accelerator):
        message = _("The script does not say how many %(unit)ss it needs, so it has none. Set any it needs.")
        request.notes.add(message, unit=context.pool.profile.unit)
    return 0


def note_lines(script: str, header: directives.Header, notes: Notes) -> None:
    for number in (*header.late, *header.indented):
        message = _(
            "sbatch reads no #SBATCH line that is indented or follows a command, so neither did the import."
        )
        notes.add(message, number)
    for number, line in enumerate(script.split("\n"), 1):
        if not line.lstrip().startswith("#") and (found := SCRIPT_PLACEHOLDER.search(line)):
            message = _("The command seems to hold placeholders: %(names)s. Fill them in.")
            notes.add(message, number, names=found[0])
