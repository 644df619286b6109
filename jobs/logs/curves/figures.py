"""Finding named figures in a line that a training program printed. All text here is in lower case."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache


class Family(IntEnum):
    """In the order of their charts."""

    LOSS = 0
    ACCURACY = 1
    LEARNING_RATE = 2
    THROUGHPUT = 3
    OTHER = 4


# A key belongs to a family if a word of it does.
_FAMILIES = {
    family: re.compile(rf"(?:^|[_/.-])(?:{words})(?:$|[_/.@-])")
    for family, words in {
        Family.LOSS: r"loss|损失",
        Family.ACCURACY: r"acc\d?|accuracy|top[15]|准确率",
        Family.LEARNING_RATE: r"lr|learning_rate|学习率",
        Family.THROUGHPUT: r"throughput|tps|tflops"
        r"|(?:samples|tokens|toks?|images|imgs?)(?:/|_per_)s(?:ec|econd)?",
    }.items()
}
_SETTING = re.compile(
    r"loss[_/.-](?:scal|weight|fn|type|coef|factor|lambda|alpha|ratio)|(?:lambda|weight)_\w*loss|grad\w*_acc"
    r"|acc_steps|(?:lr|learning_rate)[_/.-](?:decay|warmup|sched|step|gamma|min|max|end|init|final|mult|drop)"
    r"|(?:min|max|warmup|init|initial|start|final|end|peak)_(?:lr|learning_rate)"
)
# A line with none of these holds no figure of any family.
CLUES = ("loss", "acc", "top", "lr", "learning", "throughput", "tps", "tflops", "/s", "_per_s", "损失", "率")

_EVALUATION = "val|valid|validation|eval|evaluation|test|dev"
# Words that make another figure of the key that follows them.
_QUALIFIERS = (
    f"train|training|{_EVALUATION}|best|final|min|max|initial|base|ema|aux|auxiliary|z|kl|mtp|reg|cls|box|mse|ce"
    "|policy|value|actor|critic|generator|discriminator|g|d|recon|reconstruction|contrastive|balancing|top-?[15]"
)
NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?(?:e[-+]?\d{1,3})?|[-+]?\.\d+"
_KEY_FIRST = re.compile(
    r"(?<![\w/.@-])([^\W\d][\w/.@-]{0,63}+)"
    r"""(?:["']? {0,9}[=:：] {0,16}| {1,16}(?:is:? {1,9})?)["'\[#]?(?:tensor\(\[?|np\.float\d\d\()?"""
    rf"({NUMBER}|[-+]?(?:nan|inf(?:inity)?)\b)(?!\w|[.:]\d|\.[a-z])(?: ?/ {{0,9}}(\d+)\b(?!\.\d))?"
)
_QUALIFIED = re.compile(rf"(?<![\w/.@-])(?:(?:{_QUALIFIERS}) ){{1,2}}(?=[^\W\d])")
_NUMBER_FIRST = re.compile(rf"(?<![\w.,])({NUMBER}) ?((?:samples|tokens|images|imgs?)/s)(?:ec)?\b(?! ?[=:])")
# These two start with a literal, so they spare most lines the slow patterns above.
_BETWEEN_WORDS = re.compile(r" (?<=[a-z] )[^\W\d]")
_UNIT = re.compile(r"/s(?<=[seg]/s)(?:ec)?\b(?! ?[=:])")
# "Test set:", "Epoch(val)" or "Validating": what follows was not measured on the training data.
_PHASE = re.compile(
    rf"(?<![\w/.@=-])(?:best |final )?(?:(?<!of )(train)(?:ing)?|({_EVALUATION})"
    r"|(validat|evaluat|test)ing|(验证|测试)集?)"
    r"(?![\w/.@=-]| (?:time|every|interval|in |done|took|data(?:set)?\b(?! \|)|size)"
    r"|\W{1,3}(?:true|false|none))"
)
_PHASE_NAMES = {"validat": "validation", "evaluat": "eval", "验证": "val", "测试": "test"}
_IS_EVALUATION = re.compile(rf"(?:^|[_/.-])(?:{_EVALUATION})(?:$|[_/.-])")
# Evaluation loops print a batch's value, and then the mean so far.
_BATCH_AND_MEAN = re.compile(r"(?<![\w.])\d+\.\d+(?:e[-+]\d+)? \( {0,9}(\d+\.\d+(?:e[-+]\d+)?)\)")
_PHRASES = {
    "learning rate": "learning_rate",
    "throughput per gpu (tflop/s/gpu)": "tflops_per_gpu",
    "loss value": "loss",
    "global step": "global_step",
}

Numbers = dict[str, tuple[str, str]]  # By key: its number, and the total if it reads "10/1000".


def normal_key(key: str) -> str:
    return "_".join(key.lower().split())


@lru_cache(maxsize=4096)
def family_of(key: str) -> Family:
    if _SETTING.search(key):
        return Family.OTHER
    return next((family for family, words in _FAMILIES.items() if words.search(key)), Family.OTHER)


@lru_cache(maxsize=4096)
def is_evaluation(key: str) -> bool:
    return bool(_IS_EVALUATION.search(key))


def to_float(number: str) -> float:
    return float(number.replace(",", "") if "," in number else number)


def phases(line: str) -> list[tuple[str, str]]:
    """Split a line into parts, each with the name of its evaluation, which is empty for training."""
    if not ("val" in line or "test" in line or "dev" in line or "验证" in line or "测试" in line):
        return [("", line)]
    parts, name, start = [], "", 0
    for word in _PHASE.finditer(line):
        parts.append((name, line[start : word.start()]))
        name, start = word[2] or _PHASE_NAMES.get(word[3] or word[4], word[3] or ""), word.start()
    return [*parts, (name, line[start:])]


class Finder:
    def __init__(self, keys: Iterable[str] = ()) -> None:
        # `keys` are the user's own, to find beside the usual ones.
        self.keys = frozenset(map(normal_key, keys)) - {""}
        self._phrases = _PHRASES | {key.replace("_", " "): key for key in self.keys if "_" in key}
        self.clues = tuple({*CLUES, *(max(key.split("_"), key=len) for key in self.keys)})
        self._wanted = lru_cache(maxsize=4096)(self._is_wanted)

    def with_keys_joined(self, text: str) -> str:
        for phrase, key in self._phrases.items():
            text = text.replace(phrase, key)
        return text

    def find(self, parts: list[tuple[str, str]]) -> tuple[dict[str, float], Numbers]:
        """Return the figures to plot, and the line's other numbers."""
        figures: dict[str, float] = {}
        others: Numbers = {}
        for phase, text in parts:
            for key, number, total in _pairs(_BATCH_AND_MEAN.sub(r"\1", text) if phase else text):
                if not (name := self._wanted(key, phase)):
                    others.setdefault(key.rpartition(" ")[2] if " " in key else key, (number, total))
                elif name not in figures:
                    is_share = total and family_of(name) is Family.ACCURACY and float(total)
                    figures[name] = to_float(number) / float(total) if is_share else to_float(number)
        return figures, others

    def _is_wanted(self, key: str, phase: str) -> str:
        """Return the name of the key's curve, or nothing."""
        name = key.replace(" ", "_")
        family = family_of(name)
        if family is Family.OTHER and not {name, key.rpartition(" ")[2]} & self.keys:
            return ""
        names_its_phase = is_evaluation(name) or name.startswith("train")
        return f"{phase}_{name}" if phase and not names_its_phase and family != Family.LEARNING_RATE else name


def _pairs(text: str) -> list[tuple[str, str, str]]:
    pairs = []
    if _UNIT.search(text) and (rates := _NUMBER_FIRST.findall(text)):
        pairs = [(unit, number, "") for number, unit in rates]
        text = _NUMBER_FIRST.sub("", text)
    # Joined by a character that no key has, so that a qualifier is found as a part of its key.
    has_words = "top" in text or _BETWEEN_WORDS.search(text)
    joined = _QUALIFIED.sub(lambda words: words[0].replace(" ", "@@"), text) if has_words else text
    found = _KEY_FIRST.findall(joined)
    return pairs + (found if joined is text else [(key.replace("@@", " "), *rest) for key, *rest in found])


def chart_order(name: str) -> tuple[Family, bool, int, str]:
    """Sort key for curves: losses first, and training before evaluation."""
    return family_of(name.lower()), is_evaluation(name.lower()), len(name), name
