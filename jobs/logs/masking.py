"""Hides secret values in a program's output. It stops accidents, not someone who means to show a secret."""

import base64
import html
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from urllib.parse import quote, quote_plus, unquote

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from jobs.logs.plain import ESCAPE

Span = tuple[int, int]

# Anything shorter would hide ordinary words and figures, and so give itself away.
SHORTEST_SECRET = 4
SHORTEST_PART = 8  # Of an encoded secret, or of one that was cut off.
_ESCAPE = re.compile(ESCAPE.encode())
PIECE = 16
PLAIN_SEARCH_BYTES = (
    64 * 1024
)  # Over all patterns. An automaton takes 20 KB, which a quiet log does not repay.
_LONG_WORD = re.compile(r"[\w+/=.~%-]{100,}")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:@\s]*:([^/\s]+)@")


class Masker:
    """Each byte becomes one asterisk, so a place in the stored log is the same place in its source."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._patterns = sorted({form for secret in secrets for form in _forms(secret)})
        self._longest = max(map(len, self._patterns), default=0)
        self._first_bytes = {pattern[0] for pattern in self._patterns}

    def mask(self, data: bytes) -> bytes:
        """Mask whole lines. Return the very same object if they hold no secret."""
        return _starred(data, self._spans(data))

    def mask_cut_off(self, data: bytes) -> bytes:
        """Mask a line that will never be finished, and may end in most of a secret."""
        return _starred(data, [*self._spans(data), *self._cut_end(data)])

    def mask_message(self, message: str) -> str:
        """Mask a message from Kubernetes, which may have been shortened at either end."""
        data = message.encode(errors="replace")
        spans = [*self._spans(data), *self._cut_start(data), *self._cut_end(data)]
        return _starred(data, spans).decode(errors="replace") if spans else message

    def settled(self, data: bytes) -> int:
        """Return how much of an unfinished line can be masked now, whatever follows it."""
        length = self._start_of_partial(data)
        for start, stop in sorted(self._spans(data), reverse=True):
            if start < length < stop:
                length = start
        return length

    def _start_of_partial(self, data: bytes) -> int:
        """Return where the longest ending begins that more bytes could turn into a match."""
        for start in range(max(len(data) - self._longest, data.rfind(b"\r")) + 1, len(data)):
            if data[start] in self._first_bytes:
                ending = data[start:]
                index = bisect_right(self._patterns, ending)
                if index < len(self._patterns) and self._patterns[index].startswith(ending):
                    return start
        return len(data)

    def _cut_end(self, data: bytes) -> Iterator[Span]:
        if len(data) - (start := self._start_of_partial(data)) >= SHORTEST_PART:
            yield start, len(data)

    def _cut_start(self, data: bytes) -> Iterator[Span]:
        head = data[:SHORTEST_PART]
        for pattern in self._patterns if len(head) == SHORTEST_PART else ():
            at = pattern.find(head)
            while at >= 0 and not data.startswith(pattern[at : at + len(data)]):
                at = pattern.find(head, at + 1)
            if at >= 0:
                yield 0, min(len(pattern) - at, len(data))

    def _spans(self, data: bytes) -> list[Span]:
        matches = self._finder.find_matches_as_indexes(data, overlapping=True) if self._has_any(data) else []
        spans = [(start, stop) for _pattern, start, stop in matches]
        if b"\x1b" in data:
            spans += self._spans_across_colours(data)
        return spans

    def _has_any(self, data: bytes) -> bool:
        if len(data) * len(self._patterns) <= PLAIN_SEARCH_BYTES:
            return any(map(data.__contains__, self._patterns))
        return bool(self._screen.find_matches_as_indexes(data))

    @cached_property
    def _screen(self) -> BytesAhoCorasick:
        """It misses matches that overlap, but uses vector instructions and is dozens of times faster."""
        return BytesAhoCorasick(self._patterns, MatchKind.LeftmostFirst, Implementation.ContiguousNFA)

    @cached_property
    def _finder(self) -> BytesAhoCorasick:
        return BytesAhoCorasick(self._patterns, implementation=Implementation.ContiguousNFA)

    def _spans_across_colours(self, data: bytes) -> Iterator[Span]:
        """Yield the parts of secrets that colour codes interrupt, which the viewer would show whole."""
        if not (spans := self._spans(_ESCAPE.sub(b"", data))):
            return
        edges = [0, *(edge for escape in _ESCAPE.finditer(data) for edge in escape.span()), len(data)]
        pieces = list(zip(edges[::2], edges[1::2], strict=True))
        offsets = list(accumulate((stop - start for start, stop in pieces), initial=0))  # Without the codes.
        for start, stop in spans:
            for index in range(bisect_right(offsets, start) - 1, bisect_left(offsets, stop)):
                shift = pieces[index][0] - offsets[index]
                yield max(start, offsets[index]) + shift, min(stop, offsets[index + 1]) + shift


def _starred(data: bytes, spans: list[Span]) -> bytes:
    if not spans:
        return data
    masked = bytearray(data)
    for start, stop in spans:
        masked[start:stop] = b"*" * (stop - start)
    return bytes(masked)


def _forms(secret: str) -> Iterator[bytes]:
    """Yield the ways in which a secret gets printed. None spans lines, so a line can be masked alone."""
    secret = secret.encode(errors="replace").decode()
    passwords = _PASSWORD_IN_ADDRESS.findall(secret)
    for text in (secret, *passwords, *map(unquote, passwords)):
        for line in map(str.strip, re.split("[\r\n]", text)):
            if len(line.encode()) >= SHORTEST_SECRET:
                yield from (form.encode() for form in _quoted(line))
            yield from _pieces(line)
    for whole in {secret, secret.strip()}:
        encoded = (quote(whole, safe=""), quote_plus(whole), *_base64(whole.encode()))
        yield from (form.encode() for form in encoded if len(form) >= SHORTEST_PART and whole.strip())


def _pieces(line: str) -> Iterator[bytes]:
    """Yield short pieces of long words, since rich breaks such a word anywhere while it draws a bar."""
    for word in _LONG_WORD.findall(line):
        starts = {*range(0, len(word) - PIECE, PIECE // 4), len(word) - PIECE}
        yield from (word[start : start + PIECE].encode() for start in starts)


def _quoted(line: str) -> set[str]:
    return {
        line,
        line.replace("'", "'\\''"),  # set -x
        line.replace("'", "'\"'\"'"),
        re.sub(r"""(["$`\\])""", r"\\\1", line),  # export -p
        repr(line)[1:-1],
        repr(line.encode())[2:-1],
        repr(f'{line}"')[1:-2],  # Within a longer string that has both kinds of quotes
        json.dumps(line)[1:-1],
        json.dumps(line, ensure_ascii=False)[1:-1],
        json.dumps(line)[1:-1].replace("/", "\\/"),
        html.escape(line),
        html.escape(line, quote=False),
        quote(line),
        quote(line, safe=""),
        quote_plus(line),
    }


def _base64(data: bytes) -> Iterator[str]:
    """Yield the characters that depend on the data alone, for each of its three possible alignments."""
    for shift in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            encoded = encode(bytes(shift) + data).decode()
            yield encoded[(0, 2, 3)[shift] : (shift + len(data)) * 4 // 3]
