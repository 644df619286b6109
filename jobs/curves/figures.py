"""Finding named figures in the lines that training programs print."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from jobs.logs.plain import without_escapes

MAX_LINE_CHARACTERS = 4000

# Families of keys, in the order of their charts. A key belongs to one if a word of it does.
FAMILIES = [
    re.compile(rf"(?:^|[_/.-])(?:{words})(?:$|[_/.@-])")
    for words in (
        r"loss(?![_/.-](?:scale|weight|fn|type))|损失",
        r"acc\d?|accuracy|top[15]|准确率",
        r"lr(?![_/.-](?:decay|warmup|sched|step|gamma))|learning_rate|学习率",
        r"throughput|tps|tflops|(?:samples|tokens|toks?|images|imgs?)(?:/|_per_)s(?:ec|econd)?",
    )
]
# A text with none of these holds no figure of any family, and is skipped without being parsed.
CLUES = ("loss", "acc", "top", "lr", "learning", "throughput", "tps", "tflops", "/s", "_per_s", "损失", "率")
AXES = {
    "step": ("global_step", "step", "steps", "iteration", "iter", "train/global_step"),
    "epoch": ("epoch",),
}

_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?(?:e[-+]?\d{1,3})?|[-+]?\.\d+"
_KEY_FIRST = re.compile(
    r"(?<![\w/.@-])((?:(?:train|training|val|valid|validation|eval|test) )?[^\W\d][\w/.@-]{0,63}+)"
    r"""(?:["']? {0,9}[=:：] {0,16}| {1,16})["'\[]?(?:tensor\(|np\.float\d\d\()?"""
    rf"({_NUMBER}|[-+]?(?:nan|inf(?:inity)?)\b)(?!\w|[.:]\d)(?:/(\d+))?"
)
_NUMBER_FIRST = re.compile(rf"(?<![\w.,])({_NUMBER}) ?((?:samples|tokens|images|imgs?)/s)(?:ec)?\b(?! ?[=:])")
_PHRASES = {"learning rate": "learning_rate", "throughput per gpu (tflop/s/gpu)": "tflops_per_gpu"}


class Report(NamedTuple):
    """What one line says."""

    figures: dict[str, float]
    axis: str  # A key of AXES, or empty.
    position: float


def normal_key(key: str) -> str:
    return "_".join(key.lower().split())


@lru_cache(maxsize=4096)
def family_of(key: str) -> int | None:
    return next((index for index, family in enumerate(FAMILIES) if family.search(key)), None)


class Finder:
    def __init__(self, keys: Iterable[str] = ()) -> None:
        """`keys` are the user's own, to find beside the usual ones."""
        self.keys = frozenset(map(normal_key, keys)) - {""}
        self._phrases = _PHRASES | {key.replace("_", " "): key for key in self.keys if "_" in key}
        self._clues = tuple({*CLUES, *(key.partition("_")[0] for key in self.keys)})

    def has_clue(self, lowered: str) -> bool:
        return any(clue in lowered for clue in self._clues)

    def reports(self, data: bytes) -> Iterator[Report]:
        text = without_escapes(data).lower()
        if not self.has_clue(text):
            return
        for phrase, key in self._phrases.items():
            text = text.replace(phrase, key)
        for line in text.splitlines():  # Also at carriage returns: a progress bar reports in every frame.
            found = _figures(line[:MAX_LINE_CHARACTERS])
            wanted = {
                key: value for key, value in found.items() if key in self.keys or family_of(key) is not None
            }
            if wanted:
                places = ((axis, found[key]) for axis, keys in AXES.items() for key in keys if key in found)
                yield Report(wanted, *next(places, ("", 0)))


def _figures(line: str) -> dict[str, float]:
    found: dict[str, float] = {}
    if "/s" in line:
        found = {unit: float(number.replace(",", "")) for number, unit in _NUMBER_FIRST.findall(line)}
        line = _NUMBER_FIRST.sub("", line) if found else line
    for key, number, total in _KEY_FIRST.findall(line):
        key, value = key.replace(" ", "_"), float(number.replace(",", ""))
        # "step 10/1000" is step 10, but "accuracy 9800/10000" is a share.
        found.setdefault(key, value / float(total) if float(total or 0) and family_of(key) == 1 else value)
    return found
