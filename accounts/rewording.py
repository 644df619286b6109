"""Puts a stored English sentence into the reader's language.

The worker, the watcher and the code fetcher write for nobody in particular, so they write English. The
catalogue's message that such a sentence was made from is found again by its fixed words.
"""

import re
from functools import cache

from django.utils.translation import get_language, gettext, trans_real

PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?[sd]")
MIN_FIXED_WORDS = 3  # With fewer, a message such as "%(name)s: %(size)s" would match others' text.


def reword(text: str) -> str:
    """Text that is not one of Trainshed's own sentences comes back as it is."""
    for message, fixed_parts in _messages(get_language()):
        if (values := _values_between(fixed_parts, text)) is not None:
            return _fill(message, values)
    return text


@cache
def _messages(language: str) -> list[tuple[str, list[str]]]:
    """Each sentence of the catalogue with its fixed parts, the most specific first."""
    catalog = trans_real.translation(language)._catalog  # type: ignore[attr-defined]
    found = [(key, PLACEHOLDER.split(key)[::2]) for key, _text in catalog.items() if isinstance(key, str)]
    sentences = [each for each in found if len(re.findall(r"\w+", " ".join(each[1]))) >= MIN_FIXED_WORDS]
    return sorted(sentences, key=lambda each: -sum(map(len, each[1])))


def _values_between(fixed_parts: list[str], text: str) -> list[str] | None:
    """Not by a regular expression, whose time would grow with a power of the text's length."""
    if len(fixed_parts) == 1:
        return [] if text == fixed_parts[0] else None
    first, *middle, last = fixed_parts
    if not (text.startswith(first) and text.endswith(last, len(first))):
        return None
    values, rest = [], text.removeprefix(first).removesuffix(last)
    for part in middle:
        value, found, rest = rest.partition(part) if part else ("", "", "")
        if not found:
            return None
        values.append(value)
    return [*values, rest]


def _fill(message: str, values: list[str]) -> str:
    named = dict(zip(PLACEHOLDER.findall(message), values, strict=True))
    return PLACEHOLDER.sub(lambda placeholder: named[placeholder[1] or ""], gettext(message))
