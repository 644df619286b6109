"""Tells the user what becomes of each #SBATCH line."""

from collections.abc import Iterator
from itertools import islice

from core.languages import gettext as _
from jobs.planning import shell
from jobs.planning.findings import Finding, error, warning
from jobs.planning.kinds.slurm.directives import Directive
from jobs.planning.kinds.slurm.srun import CONTAINER_OPTION, srun_options
from jobs.planning.kinds.slurm.submission import ALREADY_SO, HONOURED, Submission

MAX_WARNINGS = 40
MAX_LINES_NAMED = 10


def check_script(script: str, submission: Submission, field: str, is_trial: bool) -> Iterator[Finding]:
    """`is_trial` says that the job has an index in an array."""
    header = submission.header
    if not script.startswith("#!"):
        yield error(field, _("A Slurm job's command is a batch script. Make #!/bin/bash its first line."))
    if hetjob := header.options.get("hetjob"):
        message = _("Line %(line)d: this cluster runs one job, not %(name)s jobs. Submit each by itself.")
        yield error(field, message, line=hetjob.line, name="hetjob")
    if (array := header.options.get("array")) and not is_trial:
        message = _("Line %(line)d: a job array runs as a sweep. Import the script to get one.")
        yield error(field, message, line=array.line)
    for problem in header.problems[:MAX_LINES_NAMED]:
        message = _("Line %(line)d is ignored, since sbatch cannot read it. %(problem)s")
        yield warning(field, message, line=problem.line, problem=problem.message)
    if header.late:
        message = _(
            "Line %(lines)s: this #SBATCH comes too late to be read. Move it above the first command."
        )
        yield warning(field, message, lines=listed(header.late))
    if header.indented:
        message = _("Line %(lines)s: an indented #SBATCH is not read. Remove the spaces before it.")
        yield warning(field, message, lines=listed(header.indented))
    resources = (
        each for each in header.options.values() if each.name not in (*HONOURED, *ALREADY_SO, "array")
    )
    for directive in islice(resources, MAX_WARNINGS):
        if directive.name != "export" or not submission.keeps(directive):
            yield warning(field, describe_use(directive, submission))


def describe_use(directive: Directive, submission: Submission) -> str:
    used = submission.options.get(directive.name)
    if submission.keeps(directive):
        message = _(
            "Line %(line)d: #SBATCH %(given)s fits this job and is kept. "
            "Resources are better set in the form alone."
        )
    elif used:
        message = _(
            "Line %(line)d: #SBATCH %(given)s is overridden: this job uses %(used)s. "
            "Remove the line, or change the form."
        )
    else:
        message = _(
            "Line %(line)d: #SBATCH %(given)s is overridden by the form and has no effect here. "
            "You can remove it."
        )
    return message % {"line": directive.line, "given": directive, "used": f"--{directive.name}={used}"}


def listed(lines: list[int]) -> str:
    return ", ".join(map(str, lines[:MAX_LINES_NAMED])) + (" …" if lines[MAX_LINES_NAMED:] else "")


def check_srun(text: str, field: str) -> Iterator[Finding]:
    """Refuse Pyxis's options, which this Slurm does not know."""
    for command in shell.commands(text):
        for option in srun_options(command):
            if CONTAINER_OPTION.match(option.value):
                message = _(
                    "Line %(line)d: srun has no %(option)s here, since the script runs in the job's image. "
                    "Remove it, or import the script."
                )
                values = {"line": shell.line_at(text, option.start), "option": option.value.partition("=")[0]}
                yield Finding(field, message % values, blocks=command.unconditional)
                return
