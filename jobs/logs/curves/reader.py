"""Reads one rank's output in order, since a line's step may stand on the line before or after it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jobs.logs.curves.figures import Family, Finder, family_of, is_evaluation, phases
from jobs.logs.curves.places import RICH_METRICS, Position, ProgressBar, find_bar, find_place, heading_epoch
from jobs.logs.plain import without_escapes

MAX_LINE_CHARACTERS = 4000
MAX_HELD_FIGURES = 64
_CONTEXT_CLUES = ("epoch", "%|", "━", "test", "val")
_MAY_BE_SETTINGS = frozenset({Family.LEARNING_RATE, Family.OTHER})
_OTHER_SETTINGS = frozenset({"epochs", "num_epochs", "max_steps", "seed", "step_size", "warmup_steps"})
_SETTINGS = re.compile(r"namespace\(|\w(?:config|arguments|args)\(|^\++ |\bpython[\d.]* +\S")
_SETTINGS_UNLESS_AT_A_STEP = re.compile(
    r"\b(?:args|arguments|config|configuration|cfg|hparams|hyper-?parameters|settings|options)\b"
    r"""['"]? ?[:=({]"""
)
# The label that PyTorch, torchrun, mpirun or the program itself puts on a process's lines.
_PROCESS = re.compile(r"\b(?:rank[ :=]{0,2}|default)(\d{1,6})\b|^\[\d+,(\d{1,6})\]<std")


class LineFigures(NamedTuple):
    """What one line says."""

    figures: dict[str, float]
    place: Position
    replaces: bool = False  # It is a later state of the report before it, as in a bar that is redrawn.
    maybe_setting: bool = False
    process: int | None = None


@dataclass
class Reader:
    """Its fields are plain data, since they are saved between readings."""

    unfinished: str = ""  # The bytes after the last line break, in Latin-1.
    heading: int | None = None  # The epoch of the last line such as "Epoch 2/5".
    heading_is_new: bool = False
    epoch: float | None = None  # The last that a training line gave.
    # The training bar's last frame, and how often the bar has started.
    bar_step: int | None = None
    bar_total: int = 0
    bar_epoch: float | None = None
    bar_figures: dict[str, str] = field(default_factory=dict)
    bar_starts: int = 0
    evaluation_step: int | None = None
    wrapped: str = ""  # A frame of rich's, which may go on in the next line.
    # Hugging Face's Trainer prints no step, but redraws its bar after each line.
    awaiting_bar: str = ""
    trainer_total: int = 0
    trainer_step: int = 0  # Of its last frame, which may be a little behind.
    phase: str = ""  # Of a line such as "Test error:", which holds for the next.

    def read(self, data: bytes, finder: Finder) -> Iterator[LineFigures]:
        data = self.unfinished.encode("latin-1") + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        self.unfinished = data[end : end + 4 * MAX_LINE_CHARACTERS].decode("latin-1")
        text = without_escapes(data[:end]).lower()
        is_open = self.wrapped or self.awaiting_bar or self.phase
        if is_open or any(map(text.__contains__, finder.clues + _CONTEXT_CLUES)):
            for line in finder.with_keys_joined(text).splitlines():
                if line and not line.isspace():
                    yield from self._line(line[:MAX_LINE_CHARACTERS], finder)

    def finish(self, finder: Finder) -> Iterator[LineFigures]:
        """Yield what is held back in case more follows."""
        yield from self.read(b"\n", finder)
        yield from self._unwrap(finder)
        yield from self._stop_awaiting(None, finder)

    def _line(self, line: str, finder: Finder) -> Iterator[LineFigures]:
        if self.wrapped and line.startswith("  ") and len(self.wrapped) < MAX_LINE_CHARACTERS:
            end = RICH_METRICS.match(line).end()  # type: ignore[union-attr]
            self.wrapped, line = f"{self.wrapped.rstrip()} {line[:end].strip()}", line[end:]
            if not line:
                return
        if self.wrapped:
            yield from self._unwrap(finder)
        bar = find_bar(line)
        if self.awaiting_bar:
            yield from self._stop_awaiting(bar, finder)
        if bar:
            if bar.library == "rich":
                self.wrapped = line[: len(line) - len(bar.rest)]
            else:
                yield from self._frame(bar, finder)
            if _may_be_trainers(bar) and self.trainer_total in (0, bar.place.total):
                is_done = bar.place.step == bar.place.total and not self.trainer_total
                self.trainer_step = 0 if is_done else bar.place.step or 0
            line = bar.rest
        if line.startswith("{'") and "'epoch': " in line:
            self.awaiting_bar = line
        elif (epoch := heading_epoch(line)) is not None and "loss" not in line:
            self.heading, self.heading_is_new = epoch, True
        elif line and (report := self._plain(line, finder)):
            yield report

    def _unwrap(self, finder: Finder) -> Iterator[LineFigures]:
        bar, self.wrapped = find_bar(self.wrapped), ""
        if bar:
            yield from self._frame(bar, finder)

    def _stop_awaiting(self, bar: ProgressBar | None, finder: Finder) -> Iterator[LineFigures]:
        line, self.awaiting_bar = self.awaiting_bar, ""
        if not (report := self._plain(line, finder)):
            return
        if report.place.step is None:
            if bar and _may_be_trainers(bar):
                report.place.step, self.trainer_total = bar.place.step, bar.place.total
            elif self.trainer_step:
                report.place.step = self.trainer_step
        yield report

    def _plain(self, line: str, finder: Finder) -> LineFigures | None:
        above, self.phase = self.phase, ""
        if not any(map(line.__contains__, finder.clues)):
            self.phase = phases(line)[-1][0] if line.rstrip().endswith(":") else ""
            return None
        parts = phases(line)
        if above and not find_place(line, finder.find(parts)[1]).step:
            parts[0] = (above, parts[0][1])
        figures, numbers = finder.find(parts)
        if not figures or (("(" in line or "python" in line or line[0] == "+") and _SETTINGS.search(line)):
            return None
        only_rates = _MAY_BE_SETTINGS.issuperset(map(family_of, figures))
        if only_rates:
            if not finder.keys & figures.keys() and (numbers.keys() & _OTHER_SETTINGS or " epochs" in line):
                return None
            numbers.pop("steps", None)
            numbers.pop("iters", None)
        place = find_place(line, numbers, self.heading)
        if place.step is None and _SETTINGS_UNLESS_AT_A_STEP.search(line):
            return None
        label = _PROCESS.search(line) if "rank" in line or line[0] == "[" else None
        process = int(label[1] or label[2]) if label else None
        if only_rates and place.step is None and place.epoch is None:
            return LineFigures(figures, place, maybe_setting=True, process=process)
        if place.epoch is None:
            place.epoch = self.heading
        if not parts[-1][0]:
            self.epoch, self.evaluation_step = place.epoch, None
        elif place.total and self._counts_batches(line, place, figures):
            return self._evaluation(figures, place, process)
        return LineFigures(figures, place, process=process)

    def _counts_batches(self, line: str, place: Position, figures: dict[str, float]) -> bool:
        """Return whether an evaluation's line counts its own batches, as "Test: [10/50]" does."""
        before_count = re.split(rf"\b{place.step} */", line, maxsplit=1)[0]
        return (
            all(map(is_evaluation, figures))
            and bool(phases(before_count)[-1][0])
            and not re.search(r"\b(?:global_step|step|iteration|iter)\b(?!\()", before_count)
        )

    def _evaluation(
        self, figures: dict[str, float], place: Position, process: int | None = None
    ) -> LineFigures:
        """Report an evaluation's figures. All of its batches make one point, with the last value."""
        before, self.evaluation_step = self.evaluation_step, place.step or 0
        goes_on = before is not None and before <= self.evaluation_step
        epoch = self.epoch if place.epoch is None else place.epoch
        return LineFigures(figures, Position(epoch=epoch), goes_on, process=process)

    def _frame(self, bar: ProgressBar, finder: Finder) -> Iterator[LineFigures]:
        place, phase = bar.place, phases(bar.label)[-1][0]
        if bar.library == "keras" and self._is_keras_evaluating(place):
            phase = "eval"
        figures, numbers = finder.find([(phase, f"{bar.label} | {bar.figures}")])
        said = find_place(bar.label, numbers)
        if said.epoch is not None or place.epoch is None:
            place.epoch = self.heading if said.epoch is None else said.epoch
        if phase:
            if figures:
                yield self._evaluation(figures, place)
            return
        if not figures and (said.epoch is None or place.step is None):
            return
        self.epoch, self.evaluation_step, self.heading_is_new = place.epoch, None, False
        if said.step is not None:
            place.step, place.total = said.step, said.total
        elif bar.library == "keras":
            place.first_epoch = 1
        elif bar.library == "rich" or "v_num" in numbers:  # Lightning
            place.first_epoch = 0
        yield from self._training_frame(figures, place)

    def _is_keras_evaluating(self, place: Position) -> bool:
        # `evaluate` draws the same bar as `fit`, but under no heading of its own.
        if self.heading is None or self.heading_is_new:
            return False
        is_another = place.total != self.bar_total or (place.step or 0) < (self.bar_step or 0)
        return self.evaluation_step is not None or (bool(self.bar_total) and is_another)

    def _training_frame(self, figures: dict[str, float], place: Position) -> Iterator[LineFigures]:
        """Yield what is new in a training bar's frame. A bar shows a value until there is another."""
        before = Position(self.bar_step, self.bar_epoch, self.bar_total, place.first_epoch)
        is_keras = place.first_epoch == 1  # It draws a frame only with new values.
        shown = {} if is_keras else self.bar_figures
        started = place.step is not None and (before.step is None or place.step < before.step)
        if started:
            self.bar_starts += 1
        if place.epoch is None and place.total and place.step is not None:
            place.epoch = -self.bar_starts
        self.bar_step, self.bar_epoch, self.bar_total = place.step, place.epoch, place.total
        self.bar_figures = {key: str(value) for key, value in list(figures.items())[:MAX_HELD_FIGURES]}
        moved = (place.step, place.epoch) != (before.step, before.epoch)
        changed = {key: value for key, value in figures.items() if shown.get(key) != str(value)}
        if place.step == 0 and place.first_epoch == 0 and before.epoch in (None, place.epoch) and not shown:
            return  # Lightning's sanity check, or what a checkpoint held.
        of_epoch = {key: value for key, value in changed.items() if _is_set_once_an_epoch(key)}
        if of_epoch and started and before.step is not None and place.first_epoch == 0:
            # Rich drew no frame between the evaluation and the next epoch.
            yield LineFigures(of_epoch, before)
        elif of_epoch:
            yield LineFigures(of_epoch, place)
        if changed.keys() - of_epoch.keys():
            fresh = figures if place.step else changed
            of_step = {key: value for key, value in fresh.items() if not _is_set_once_an_epoch(key)}
            yield LineFigures(of_step, place, replaces=not moved and place.epoch is not None)


def _may_be_trainers(bar: ProgressBar) -> bool:
    # Trainer's training bar has no label. Its evaluation's has none either, but starts at 0.
    return bar.library == "tqdm" and bool(bar.place.step) and not bar.label.strip()


def _is_set_once_an_epoch(key: str) -> bool:
    return is_evaluation(key) or key.endswith("_epoch")
