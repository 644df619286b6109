"""What an import changed or left out, in sentences."""

import re

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from jobs.submission.importers.tree import YamlNode

MAX_NOTES = 200
MAX_QUOTED = 300
MAX_LINES = 8
PLACEHOLDER = re.compile(r"<[^\W\d][\w .-]{0,80}>|\$\{?[A-Za-z_]\w*\}?|\{\{[^{}]*\}\}")


class Notes:
    """A sentence that comes up again, as it does for each role, is told once with all its lines."""

    def __init__(self) -> None:
        self._lines: dict[str, set[int]] = {}

    def add(self, message: str, at: YamlNode | int = 0, **values: object) -> None:
        """Add a note about a node, a line, or the whole file."""
        shortened = {name: shorten(str(value)) for name, value in values.items()}
        lines = self._lines.setdefault(message % shortened if values else message, set())
        if line := at if isinstance(at, int) else at.line:
            lines.add(line)

    def unfilled(self, node: YamlNode) -> bool:
        """Return whether a value that must be exact holds a placeholder, which is then noted."""
        found = PLACEHOLDER.search(node.text())
        if found:
            message = _("%(name)s holds the placeholder %(placeholder)s. Fill it in.")
            self.add(message, node, name=node.name, placeholder=found[0])
        return bool(found)

    def number(self, node: YamlNode) -> int | None:
        if not node.word() or self.unfilled(node):
            return None
        if whole := re.fullmatch(r"\+?([0-9]{1,10})(\.0*)?", node.word()):
            return int(whole[1])
        self.add(_("%(name)s is not a whole number, so it was left out."), node, name=node.name)
        return None

    def list_unread(self, document: YamlNode) -> None:
        for path, node in document.unread():
            self.add(_("Left out: %(name)s."), node, name=".".join(path[-2:]))

    def sentences(self) -> list[str]:
        in_file_order = sorted(self._lines.items(), key=lambda note: min(note[1], default=0))
        told = [with_lines(sentence, sorted(lines)) for sentence, lines in in_file_order]
        if len(told) > MAX_NOTES:
            rest = _("%(count)d more things were changed or left out.") % {"count": len(told) - MAX_NOTES}
            return [*told[:MAX_NOTES], rest]
        return told


def shorten(text: str) -> str:
    return text if len(text) <= MAX_QUOTED else text[:MAX_QUOTED] + "…"


def with_lines(sentence: str, lines: list[int]) -> str:
    if not lines:
        return sentence
    listed = ", ".join(map(str, lines[:MAX_LINES])) + ("…" if len(lines) > MAX_LINES else "")
    message = ngettext("Line %(lines)s: %(sentence)s", "Lines %(lines)s: %(sentence)s", len(lines))
    return message % {"lines": listed, "sentence": sentence}
