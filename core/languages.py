"""Keeps Trainshed's own sentences in every language, where they are stored for readers not yet known."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.utils import translation

# ASCII's record separator. A stored sentence is a record for each language: its code, a space, the words.
SEPARATOR = "\x1e"


class Translatable(str):
    """A sentence in the active language, which can be worded again in another."""

    word: Callable[[], str]

    @classmethod
    def of(cls, word: Callable[[], str]) -> "Translatable":
        sentence = cls(word())
        sentence.word = word
        return sentence

    def __mod__(self, values: Any) -> "Translatable":
        return self.of(lambda: self.word() % _worded_again(values))

    def __str__(self) -> str:
        return self


def gettext(message: str) -> str:
    """Translate as Django's `gettext` does, in a module whose sentences may come to be stored."""
    return Translatable.of(lambda: translation.gettext(message))


def in_every_language(text: str) -> str:
    """Return the form in which to store a text. Any but a sentence from our `gettext` stays as it is."""
    if not isinstance(text, Translatable):
        return text
    stored = ""
    for code, _name in settings.LANGUAGES:
        with translation.override(code):
            stored += f"{SEPARATOR}{code} {text.word().replace(SEPARATOR, ' ')}"
    return stored


def in_readers_language(stored: str) -> str:
    if not stored.startswith(f"{SEPARATOR}{settings.LANGUAGE_CODE} "):
        return stored
    wordings = dict(record.partition(" ")[::2] for record in stored.split(SEPARATOR))
    return wordings.get(translation.get_language() or "") or wordings[settings.LANGUAGE_CODE]


def _worded_again(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _worded_again(each) for name, each in value.items()}
    return value.word() if isinstance(value, Translatable) else value
