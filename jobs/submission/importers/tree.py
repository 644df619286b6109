"""A YAML document that remembers which of its parts were read, so that the rest can be reported."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from jobs.planning import Invalid, invalid


def take_all(nodes: "Iterable[YamlNode]") -> bool:
    """Take every node, and return whether any holds something."""
    return bool([node for node in nodes if node.take()])


def refusal(line: int, cause: str, **values: object) -> Invalid:
    text = cause % values if values else cause
    return invalid("text", _("Line %(line)d: %(cause)s"), line=line, cause=text)


@dataclass(eq=False)
class YamlNode:
    """A scalar stays the text that was written: `1.10`, `007` and `no` are not converted."""

    value: "dict[str, YamlNode] | list[YamlNode] | str | None" = None
    line: int = 0
    name: str = ""  # Its key, or that of the list it is in.
    read: bool = False

    def __bool__(self) -> bool:
        return bool(self.value)

    def at(self, *keys: str) -> "YamlNode":
        """Return the node at a path of keys, or an empty one."""
        node = self
        for key in keys:
            node = node.fields().get(key, YamlNode(None, node.line, key))
        return node

    def fields(self) -> "dict[str, YamlNode]":
        return self._expect(dict, _("%(name)s should hold “key: value” lines. Check the indentation."))

    def entries(self) -> "list[YamlNode]":
        return self._expect(list, _("%(name)s should be a list, with “- ” before each entry."))

    def text(self) -> str:
        self.read = True
        return self._expect(str, _("%(name)s should be one value, not a list or a mapping."))

    def word(self) -> str:
        return self.text().strip()

    def flag(self) -> bool:
        return self.word().lower() in ("true", "yes", "on")

    def take(self) -> bool:
        """Mark all of it as read, and return whether it holds anything."""
        self.read = True
        return bool(self)

    def children(self) -> "list[YamlNode]":
        if isinstance(self.value, dict):
            return list(self.value.values())
        return self.value if isinstance(self.value, list) else []

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        return [child.plain() for child in self.value] if isinstance(self.value, list) else self.value

    def all_text(self) -> str:
        """Return every scalar in it, a line each, to search in. This does not count as reading."""
        if isinstance(self.value, str):
            return self.value
        return "\n".join(child.all_text() for child in self.children())

    def unread(self, path: tuple[str, ...] = ()) -> "Iterator[tuple[tuple[str, ...], YamlNode]]":
        """Yield the largest parts of which nothing was read, with their keys."""
        if self.read or not self:
            return
        if not self._partly_read():
            yield path, self
            return
        for child in self.children():
            yield from child.unread((*path, child.name) if isinstance(self.value, dict) else path)

    def _partly_read(self) -> bool:
        return self.read or any(child._partly_read() for child in self.children())

    def _expect(self, shape: type, complaint: str) -> Any:
        if self and not isinstance(self.value, shape):
            raise refusal(self.line, complaint, name=self.name[:100] or _("The document"))
        return self.value or shape()
