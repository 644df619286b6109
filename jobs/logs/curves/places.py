"""Where in a run a line says that it is: its step, its epoch, or its progress bar's count."""

import re
from dataclasses import dataclass

from jobs.logs.curves.figures import Numbers, to_float

LARGEST_COUNT = 2**53
_GLOBAL_STEPS = ("global_step", "train/global_step", "trainer/global_step", "global_steps", "num_updates")
_STEPS = (*_GLOBAL_STEPS, "step", "train/step", "train_step", "_step", "iteration", "iter", "itr", "步数")
_VAGUE_STEPS = ("batch", "it", "update")  # Without a total or an epoch, "batch 32" may be a size.
_EPOCHS = ("epoch", "train/epoch", "ep", "轮次")

_OF = r" *(?P<step>\d{1,15}) */ *(?P<total>\d{1,15})"
_EPOCH = r" *(?P<epoch>\d{1,9})"
# Each with the number of its first epoch, where the format fixes that.
_COUNTERS = [
    (re.compile(pattern), first_epoch)
    for pattern, first_epoch in (
        (rf"epoch(?:\(\w+\))? +\[{_EPOCH}\]\[{_OF}\]", 1),  # MMEngine
        (rf"\b(?:train|test): +(?P<epoch>\d{{1,9}}) +\[{_OF}", 0),  # timm
        (rf"\[{_EPOCH}(?: */ *\d+)?\] *\[{_OF}\]", None),  # PyTorch's examples
        (rf"\b(?:step|iter|iteration|batch)s?(?:\(\w+\))?:? *[\[(]{_OF}", None),
        (rf"\|{_OF} batches", None),
        (rf"^\[{_EPOCH}, +(?P<step>\d{{1,15}})\] loss", 1),  # PyTorch's tutorials
        (rf"\[{_OF}(?P<share> \( *\d+%\))?\]", None),
        (r"第 *(?P<step>\d{1,15}) *步", None),
    )
]
_MAY_HAVE_COUNTER = re.compile(r"[\[(第]|batches")
_EPOCH_IN_BRACKETS = re.compile(r"\bepoch:? *[\[(] *(\d{1,9})\b|第 *(\d{1,9}) *轮")
_HEADING = re.compile(r"(?:^\W*|[\]|:-] +)(?:starting )?epoch \[?(\d{1,9})(?:(?: ?/ ?| of )\d+)?\W*$")

_TQDM = re.compile(
    r"(?:\d%|: )\|[^|]*\| *(?P<step>[\d.]+[kmg]?)/(?P<total>[\d.]+[kmg]?|\?) \[(?=\d+:\d\d)"
    r"|(?<![\w.])(?P<count>\d+) ?(?:it|steps?|batch) \[(?=\d+:\d\d)"
)
_TQDM_END = re.compile(r"(?:[^\[\]]|\[[^\[\]]*\])*+\]?")
_RICH = re.compile(r"[━╸╺] +(?P<step>\d+)/(?P<total>\d+|--|\?) +[-\d:]+ • [-\d:]+ +[\d.]+it/s")
# Rich wraps them in their column, so a key's value may stand on the next line.
RICH_METRICS = re.compile(r"(?:\s*(?:[\w/.@-]+:(?=\s|$)|-?(?:\d[\d.]*(?:e[-+]\d+)?|nan|inf)))*+\s*")
_KERAS = re.compile(r" *(?P<step>\d+)/(?P<total>\d+|unknown) (?:━|\[[=>.]+\]|- \d+m?s|\d+s )")
_BAR_OF_EPOCHS = re.compile(r"\W*(?:training )?epochs?:? *\d*$")


@dataclass(slots=True)
class Position:
    step: int | None = None
    epoch: float | None = None  # Below 0 for a bar that names none: -1 for its first start, and so on.
    total: int = 0  # What the step counts up to, if the line says.
    first_epoch: int | None = None  # Set for the formats whose steps start again in each epoch.

    @property
    def kind(self) -> str:
        if self.step is not None:
            return "step"
        return "report" if self.epoch is None else "epoch"


@dataclass(slots=True)
class ProgressBar:
    """A frame of a progress bar."""

    library: str
    place: Position
    label: str
    figures: str
    rest: str = ""  # What was printed after it, on the same line.


def heading_epoch(line: str) -> int | None:
    """Return the epoch of a line such as "Epoch 2/5", which holds for the lines below it."""
    found = _HEADING.search(line) if "epoch" in line else None
    return int(found[1]) if found else None


def find_place(line: str, numbers: Numbers, heading: int | None = None) -> Position:
    place = Position()
    for key in _EPOCHS:
        if key in numbers and 0 <= (epoch := to_float(numbers[key][0])) < LARGEST_COUNT:
            place.epoch = epoch
            break
    for key in _STEPS:
        if key in numbers and _take_step(place, *numbers[key]):
            break
    if _MAY_HAVE_COUNTER.search(line):
        if place.epoch is None and (found := _EPOCH_IN_BRACKETS.search(line)):
            place.epoch = int(found[1] or found[2])
        if place.step is None:
            _take_counter(place, line, heading)
    if place.step is None:
        for key in ("steps", "iters", "batch_idx", *_VAGUE_STEPS):
            if key in numbers and (numbers[key][1] or place.epoch is not None or key not in _VAGUE_STEPS):
                _take_step(place, *numbers[key])
                break
    elif ", loss is " in line:  # MindSpore
        place.first_epoch = 1
    return place


def find_bar(line: str) -> ProgressBar | None:
    if " [" in line and (found := _TQDM.search(line)):
        end = _TQDM_END.match(line, found.end()).end()  # type: ignore[union-attr]
        label = line[: found.start()]
        label = label.rstrip("0123456789") if "%" in found[0] else label
        place = _bar_place(found["step"] or found["count"], found["total"])
        if _BAR_OF_EPOCHS.match(label) and not label.rstrip()[-1].isdigit():
            place = Position(epoch=place.step)
        return ProgressBar("tqdm", place, label, line[found.end() : end], line[end:])
    if "•" in line and (found := _RICH.search(line)):
        end = RICH_METRICS.match(line, found.end()).end()  # type: ignore[union-attr]
        place = _bar_place(found["step"], found["total"])
        return ProgressBar("rich", place, line[: found.start()], line[found.end() : end], line[end:])
    if found := _KERAS.match(line):
        return ProgressBar("keras", _bar_place(found["step"], found["total"]), "", line[found.end() :])
    return None


def _bar_place(step: str, total: str | None) -> Position:
    # A count such as "1.2k" is too coarse to be a step.
    return Position(_whole(step), total=_whole(total or "") or 0)


def _whole(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 16 else None


def _take_step(place: Position, number: str, total: str) -> bool:
    step = to_float(number)
    if not (0 <= step < LARGEST_COUNT and step.is_integer()):
        return False
    place.step, place.total = int(step), _whole(total) or 0
    return True


def _take_counter(place: Position, line: str, heading: int | None) -> None:
    for pattern, first_epoch in _COUNTERS:
        if not (found := pattern.search(line)):
            continue
        parts = found.groupdict()
        step, total = int(found["step"]), int(parts.get("total") or 0)
        if parts.get("epoch"):
            place.epoch = int(found["epoch"])
        if "share" in parts and (parts["share"] or "loss" in line[: found.start()]):
            # It counts samples, as in "Train Epoch: 1 [640/60000 (1%)]".
            if total and (epoch := heading if place.epoch is None else place.epoch):
                place.epoch = round(epoch - 1 + step / total, 9)
        else:
            place.step, place.total, place.first_epoch = step, total, first_epoch
        return
