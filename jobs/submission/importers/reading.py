"""From text as people paste it to trees, within limits on size, nesting and aliases."""

import re
import textwrap
from collections.abc import Iterator

import yaml
from django.utils.translation import gettext as _

from jobs.planning import Invalid, invalid
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.tree import YamlNode, refusal

MAX_BYTES = 1024**2
MAX_DEPTH = 40
MAX_VALUES = 100_000  # With every alias expanded.
NULLS = {"", "~", "null", "Null", "NULL"}
CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Indentation, dash and key, where web pages put no-break spaces.
LINE_START = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)?(?:[\w./-]+:[ \xa0]+)?", re.MULTILINE)
# A value that starts with {{, which YAML takes for a mapping.
TEMPLATE_VALUE = re.compile(r"^( *(?:- +)?(?:[\w./-]+: +)?)(\{\{.*)$", re.MULTILINE)


class TemplateSyntax(Invalid):
    def __init__(self, line: int) -> None:
        super().__init__(refusal(line, _("Fill in the template's {{ … }} first.")).findings)


def tidy(text: str) -> str:
    """Undo what saving and copying add. Every line keeps its number."""
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise invalid("text", _("This is larger than the limit of %(size)d KiB."), size=MAX_BYTES // 1024)
    text = re.sub(r"\r\n?", "\n", re.sub("(?m)^\ufeff+", "", text))
    if "\0" in text:
        raise invalid("text", _("This holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8."))
    text = LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)
    text = textwrap.dedent(text)
    if text.lstrip().startswith("```"):
        text = re.sub(r"(?m)^```\w* *$", "", text)
    return text


def read_documents(text: str, notes: Notes) -> list[YamlNode]:
    if found := CONTROL.search(text):
        raise refusal(text.count("\n", 0, found.start()) + 1, _("It holds a control character. Remove it."))
    try:
        return Builder(notes).documents(text)
    except TemplateSyntax as unfilled:
        quoted = TEMPLATE_VALUE.sub(lambda value: value[1] + "'" + value[2].replace("'", "''") + "'", text)
        try:
            return Builder(notes).documents(quoted)
        except Invalid:
            raise unfilled from None


class Builder:
    """Builds from the parser's events, so that a limit stops the work before it is done."""

    def __init__(self, notes: Notes) -> None:
        self.notes = notes
        self.anchors: dict[str, YamlNode] = {}
        self.values = self.copied = 0

    def documents(self, text: str) -> list[YamlNode]:
        self.events: Iterator[yaml.Event] = yaml.parse(text, yaml.CSafeLoader)
        try:
            starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
            return [document for _start in starts if (document := self.node(next(self.events), "", 0))]
        except yaml.MarkedYAMLError as failure:
            raise syntax_error(text, failure) from None

    def node(self, event: yaml.Event, name: str, depth: int) -> YamlNode:
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise refusal(line, _("This alias has no anchor that ends before it."))
            return self.copy(self.anchors[event.anchor], name, depth, line)
        self.count(line, depth)
        node = YamlNode(None, line, name)
        if isinstance(event, yaml.ScalarEvent):
            node.value = None if not event.style and event.value in NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            node.value = [self.node(entry, name, depth + 1) for entry in self.until_end()]
        else:
            node.value = self.mapping(depth + 1)
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = node
        return node

    def mapping(self, depth: int) -> dict[str, YamlNode]:
        own: dict[str, YamlNode] = {}
        merged: dict[str, YamlNode] = {}
        for event in self.until_end():
            key = self.node(event, "", depth)
            if key.children():
                raise TemplateSyntax(key.line)
            name = event.value if isinstance(event, yaml.ScalarEvent) else key.text()
            value = self.node(next(self.events), name, depth)
            value.line = key.line
            if name == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    for field, child in source.fields().items():
                        merged.setdefault(field, child)
                continue
            if name in own:
                self.notes.add(_("%(name)s is given twice. The last one counts."), key, name=name)
            own[name] = value
        return merged | own

    def until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def copy(self, node: YamlNode, name: str, depth: int, line: int) -> YamlNode:
        self.count(line, depth)
        self.copied += len(name) + (len(node.value) if isinstance(node.value, str) else 0)
        if self.copied > MAX_BYTES:
            message = _("With its aliases expanded, the file is larger than the limit of %(size)d KiB.")
            raise refusal(line, message, size=MAX_BYTES // 1024)
        twin = YamlNode(node.value, node.line, name)
        if isinstance(node.value, dict):
            twin.value = {key: self.copy(each, key, depth + 1, line) for key, each in node.value.items()}
        elif isinstance(node.value, list):
            twin.value = [self.copy(child, name, depth + 1, line) for child in node.value]
        return twin

    def count(self, line: int, depth: int) -> None:
        self.values += 1
        if depth > MAX_DEPTH:
            raise refusal(line, _("This is nested more than %(limit)d deep."), limit=MAX_DEPTH)
        if self.values > MAX_VALUES:
            message = _("With its aliases expanded, the file passes the limit of %(limit)d values.")
            raise refusal(line, message, limit=MAX_VALUES)


def syntax_error(text: str, failure: yaml.MarkedYAMLError) -> Invalid:
    lines = text.split("\n")
    # An unclosed quote or bracket is noticed only at the end of the file; its start is what helps.
    mark = failure.problem_mark
    if failure.context_mark and (mark is None or mark.line >= text.rstrip().count("\n") + 1):
        mark = failure.context_mark
    number = min(mark.line if mark else 0, len(lines) - 1)
    if re.match(r" *\t", lines[number]):
        return refusal(number + 1, _("It is indented with a tab, and YAML takes only spaces."))
    if "{{" in lines[number]:
        return TemplateSyntax(number + 1)
    message = _("This is not valid YAML (%(problem)s). Check the indentation, quotes and brackets.")
    return refusal(number + 1, message, problem=failure.problem)
