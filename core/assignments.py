"""Reads NAME=VALUE lines, as shell scripts and .env files have them. No $VARIABLE is expanded."""

import re
from collections.abc import Iterator

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+\""""
VALUE = rf"""(?:[^\s'"\\;&]|\\.|{QUOTED})*+"""
EXPORT = r"(?:export|declare[ \t]+-x)[ \t]+(?!=)"
GAP = r"(?:[^\S\n]|\\\n)"
WHOLLY_QUOTED = re.compile(rf"(?:{QUOTED})(?=[\s;&]|\Z)", re.DOTALL)
FIRST_VALUE = re.compile(rf"()({VALUE})", re.DOTALL)
ASSIGNMENT = re.compile(rf"({NAME.pattern})=({VALUE})", re.DOTALL)
NEXT = re.compile(rf"(?:{GAP}*+(?:;|&&){GAP}*+(?:{EXPORT})?|{GAP}++)(?={NAME.pattern}=)")
END = re.compile(r"[^\S\n]*+;?(?:[^\S\n]++#[^\n]*+|(?<=\s)#[^\n]*+)?[^\S\n]*+(?=\n|\Z)")
HEAD = re.compile(rf"[^\S\n]*+({EXPORT})?({NAME.pattern})[^\S\n]*+=([^\n]*+)")
NOTHING = re.compile(r"[^\S\n]*+(?:#[^\n]*+)?(?=\n|\Z)")
BEFORE_COMMENT = re.compile(r"""(?:(?<!\w)'[^']*+'|"[^"]*+"|(?<!\s)#|[^#])*+""")
PIECE = re.compile(rf"""{QUOTED}|\\.|[^'"\\]+""", re.DOTALL)
SUBSTITUTION = re.compile(r"(?<!\\)(\$\(|`)")


def read(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each assignment's line, name and value.

    An error never repeats a line, since it may hold a secret.
    """
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    position, number = 0, 1
    while position < len(text):
        if nothing := NOTHING.match(text, position):
            end = nothing.end()
        else:
            pairs, end = read_statement(text, position, number)
            yield from ((number, name, value) for name, value in pairs)
        number += text.count("\n", position, end) + 1
        position = end + 1


def write(name: str, value: str) -> str:
    """Return the line that `read` gives back as this name and value."""
    is_plain = value == value.strip() and not re.search(r"""^['"]|\s#|[\s;&]\w+=|\n""", value)
    escaped = re.sub(r'["\\]', r"\\\g<0>", value)
    return f"{name}={value}" if is_plain else f'{name}="{escaped}"'


def read_statement(text: str, start: int, number: int) -> tuple[list[tuple[str, str]], int]:
    """Return a statement's assignments and its end.

    It is read as the shell would, if it is written as for the shell.
    """
    head = HEAD.match(text, start)
    if not head:
        message = _("Line %(number)d is not NAME=VALUE. A name has letters, digits and underscores.")
        raise ValidationError(message % {"number": number})
    exported, name, rest = head.groups()
    value = uncommented(rest)
    if exported and runs_a_command(value):
        message = _("Line %(number)d runs a command to get its value. Put that line in the start command.")
        raise ValidationError(message % {"number": number})
    opens_quote = value[:1] in ("'", '"')
    first = head.end() - len(rest.lstrip() if opens_quote else rest)
    if exported or WHOLLY_QUOTED.match(text, first):
        pairs, end = as_in_shell(text, name, first)
        if pairs:
            return pairs, end
    # ARGS=lr=1 epochs=2 is one value, and A=1 B=2 are two.
    pairs, _end = as_in_shell(rest, name, 0)
    if len(pairs) > 1 and all(other == other.upper() for other, _value in pairs[1:]):
        return pairs, head.end()
    if opens_quote and value[0] not in value[1:]:
        raise ValidationError(_("Line %(number)d opens a quote that is not closed.") % {"number": number})
    return [(name, value[1:-1] if opens_quote and value[0] == value[-1] else value)], head.end()


def runs_a_command(value: str) -> bool:
    return any(SUBSTITUTION.search(piece) for piece in PIECE.findall(value) if piece[0] not in "'\\")


def uncommented(rest: str) -> str:
    before_comment = BEFORE_COMMENT.match(rest)
    assert before_comment
    return before_comment[0].strip()


def as_in_shell(text: str, name: str, start: int) -> tuple[list[tuple[str, str]], int]:
    """Return the assignments from the first one's value on; none if the statement holds anything else."""
    pairs = []
    found = FIRST_VALUE.match(text, start)
    while found:
        pairs.append((found[1] or name, "".join(map(unquoted, PIECE.findall(found[2])))))
        if end := END.match(text, found.end()):
            return pairs, end.end()
        gap = NEXT.match(text, found.end())
        found = gap and ASSIGNMENT.match(text, gap.end())
    return [], start


def unquoted(piece: str) -> str:
    if piece[0] == "'":
        return piece[1:-1]
    if piece[0] == '"':
        return re.sub(r'\\([$`"\\])|\\\n', r"\1", piece[1:-1])
    return piece[1:].replace("\n", "") if piece[0] == "\\" else piece
