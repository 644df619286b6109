"""A container's `command` and `args` as one shell command."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from django.utils.translation import gettext as _

from jobs.submission.importers.environment import REFERENCE, Environment
from jobs.submission.importers.notes import PLACEHOLDER, Notes
from jobs.submission.importers.tree import YamlNode

SHELLS = ("sh", "bash")
# In a script, $NAME is a variable and `< in >out` a redirection, so less counts as a placeholder.
SCRIPT_PLACEHOLDER = re.compile(r"<[A-Z][A-Z0-9_-]{2,80}>|\{\{[^{}]*\}\}")


def container_to_command(container: YamlNode, environment: Environment, notes: Notes) -> str:
    program, arguments = words(container.at("command")), words(container.at("args"))
    argv = [*program, *arguments]
    if is_script(argv):
        command = "".join(f"${{{part}}}" if late else part for part, late in parts(argv[2], environment))
        placeholders = SCRIPT_PLACEHOLDER.findall(command)
    else:
        command = " ".join(quoted(word, environment) for word in argv)
        pattern = SCRIPT_PLACEHOLDER if is_script(argv, options="-[a-z]*c") else PLACEHOLDER
        placeholders = pattern.findall(" ".join(word.text() for word in argv))
    if not program and (not arguments or arguments[0].word().startswith("-")):
        message = _("The file relies on the image's own entry point. Enter the start command that it runs.")
        notes.add(message, container)
        if arguments:
            notes.add(_("Add these arguments to the start command: %(text)s"), arguments[0], text=command)
        return ""
    if not program:
        message = _("args became the start command. If the image has an entry point, put it in front.")
        notes.add(message, arguments[0])
    if placeholders:
        message = _("The command seems to hold placeholders: %(names)s. Fill them in.")
        notes.add(message, argv[0], names=", ".join(dict.fromkeys(placeholders)))
    if folder := container.at("workingDir").word():
        notes.add(_("workingDir became a “cd” line in the command."), container.at("workingDir"))
        command = f"cd {shlex.quote(folder)} || exit\n{command}"
    return command.strip()


def words(node: YamlNode) -> list[YamlNode]:
    if not isinstance(node.value, str):
        return node.entries()
    # Kubernetes would refuse one string here, but it is clear what was meant.
    parts = ["sh", "-c", node.text()] if node.name == "command" and " " in node.word() else [node.text()]
    return [YamlNode(part, node.line, node.name) for part in parts]


def is_script(argv: list[YamlNode], options: str = "-c") -> bool:
    is_shell = len(argv) == 3 and posixpath.basename(argv[0].word()) in SHELLS
    return is_shell and bool(re.fullmatch(options, argv[1].word()))


def parts(word: YamlNode, environment: Environment) -> Iterator[tuple[str, bool]]:
    """Yield the word's pieces as Kubernetes expands them, each with whether it names a late variable."""
    start, text = 0, word.text()
    for found in REFERENCE.finditer(text):
        if found[1] and environment.is_late(found[1]):
            yield environment.expand(YamlNode(text[start : found.start()], word.line)), False
            yield found[1], True
            start = found.end()
    yield environment.expand(YamlNode(text[start:], word.line)), False


def quoted(word: YamlNode, environment: Environment) -> str:
    pieces = [
        f'"${{{part}}}"' if late else shlex.quote(part) for part, late in parts(word, environment) if part
    ]
    return "".join(pieces) or "''"
