"""Shell text that cannot run as it was meant to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from django.utils.translation import gettext as _

from jobs.planning import KINDS, Finding, Plan, continuations, shell

MAX_MISTAKES = 5
MAX_PARTS = 5  # Each takes a run of the parser.
OTHER_LANGUAGE = re.compile(r"#!(?!.*\b(ba|da|a)?sh\b)")
LEAVES = re.compile(r"^(exit\b|exec +[^\s\d<>&{])(\\\n|.)*", re.MULTILINE)
SHELLS = ("sh", "bash")


@dataclass(frozen=True)
class Mistake:
    line: int  # 0 for the text as a whole.
    message: str
    blocks: bool

    def __str__(self) -> str:
        if not self.line:
            return self.message
        return _("Line %(line)d: %(message)s") % {"line": self.line, "message": self.message}


def check_syntax(plan: Plan) -> Iterator[Finding]:
    for task in plan.spec.tasks:
        for field, command in plan.spec.commands_of(task).items():
            is_file = KINDS[plan.spec.kind].command_is_script and ".roles." not in field
            if not (is_file and OTHER_LANGUAGE.match(command)):
                for mistake in mistakes(f"{command}\n" if is_file else command):
                    yield Finding(field, str(mistake), mistake.blocks)


def mistakes(text: str) -> list[Mistake]:
    """Return the first few mistakes, those that block first."""
    text = reachable(text)
    found = [*own_mistakes(text), *quoted_mistakes(text)]
    return sorted(found, key=lambda mistake: (not mistake.blocks, mistake.line))[:MAX_MISTAKES]


def reachable(text: str) -> str:
    """Return the text up to an `exit` outside any block: the shell never reads the lines after it."""
    heads = (text[: found.end() + 1] for found in islice(LEAVES.finditer(text), MAX_PARTS))
    return next((head for head in heads if not shell.parse(head).problem), text)


def own_mistakes(text: str) -> Iterator[Mistake]:
    script = shell.parse(text)
    if script.problem:
        yield explain(text, script.problem)
        return
    strays = list(continuations.strays(text))
    if strays:
        first = max(strays, key=lambda stray: stray.certain)
        message = _(
            "a backslash continues a line only as its very last character. "
            "Remove the spaces or the comment after it, or break the line there."
        )
        yield Mistake(shell.line_at(text, first.start), message, first.certain)
    if not any(stray.certain for stray in strays):
        yield from islice(lone_options(text, script), MAX_MISTAKES)
    if script.commands and text.endswith(" \\") and script.commands[-1].words[-1:]:
        message = _("no line follows this backslash, so the program gets it as an argument. Remove it.")
        yield Mistake(shell.line_at(text, len(text)), message, False)


def explain(text: str, problem: shell.SyntaxProblem) -> Mistake:
    if not problem.line:
        return Mistake(
            0, _("The shell syntax was not checked: this is too long or too deeply nested."), False
        )
    if not shell.bash_refuses(text):
        message = _("the shell may not read this as you mean it (%(cause)s).")
        return Mistake(problem.line, message % {"cause": problem.message}, False)
    if re.search(r"\\\s*#", text.split("\n")[problem.line - 1]):
        message = _("a comment cannot follow a backslash. Remove the comment.")
    elif quote := re.search(r"without closing quote .(.)", problem.message):
        message = _("the quote %(quote)s is not closed.") % {"quote": quote[1]}
    else:
        message = _("the shell cannot read this (%(cause)s).") % {"cause": problem.message}
    return Mistake(problem.line, message, True)


def lone_options(text: str, script: shell.Script) -> Iterator[Mistake]:
    """Yield the options that the shell takes for a program, since the line before was not continued."""
    for command in script.commands:
        if command.words and re.match(r"--?[A-Za-z]", command.words[0].text):
            message = _(
                "%(option)s would be run as a program. End the line before it with a backslash, "
                "and leave no comment or empty line between them."
            ) % {"option": command.words[0].text[:100]}
            yield Mistake(shell.line_at(text, command.words[0].start), message, script.fails_with(command))


def quoted_mistakes(text: str) -> Iterator[Mistake]:
    """Yield the mistakes inside `bash -c '…'`."""
    script = shell.parse(text)
    inner = (
        (command, word)
        for command in script.commands
        if command.program not in continuations.TEXT_TOOLS
        for program, option, word in zip(command.words, command.words[1:], command.words[2:], strict=False)
        if program.basename in SHELLS and re.fullmatch(r"-[a-z]*c", option.value) and word.literal
    )
    for command, word in islice(inner, MAX_PARTS):
        for mistake in own_mistakes(reachable(word.value)):
            line = mistake.line and shell.line_at(text, word.start) + mistake.line - 1
            yield replace(mistake, line=line, blocks=mistake.blocks and script.fails_with(command))
