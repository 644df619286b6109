"""Puts the series of one curve, from all attempts and ranks, on one x axis."""

from dataclasses import dataclass
from itertools import pairwise

from jobs.logs.curves.places import LARGEST_COUNT
from jobs.logs.curves.series import EPOCH, Point, Series


@dataclass(frozen=True)
class Axis:
    name: str = ""  # "step", "epoch", or empty where x counts the reports.
    epoch_length: int = 0  # In steps, where they start again in each epoch.
    first_epoch: int = 0
    estimated: bool = False

    def x(self, point: Point, earlier_reports: int) -> float:
        count, step, epoch, _value, _cursor = point
        if not self.name:
            return earlier_reports + count
        if self.name == "epoch":
            return epoch or 0
        if not self.epoch_length or epoch is None:
            return step or 0
        epochs_before = -epoch - 1 if epoch < 0 else epoch - self.first_epoch
        steps = int(epochs_before) * self.epoch_length + (step or 0)
        return steps if steps < LARGEST_COUNT else float(steps)


def choose_axis(kind: str, all_series: list[Series], first_epoch: int, steps_restart: bool) -> Axis:
    """Choose the x axis for one curve's series.

    `first_epoch` and `steps_restart` are what the job's curves show together.
    """
    drawn = [series for series in all_series if series.points]
    if kind == "step" and not any(series.steps_disordered for series in drawn):
        axis = _step_axis(drawn, first_epoch, steps_restart)
        if all(_is_rising(axis, series) for series in drawn):
            return axis
    epochs = (point[EPOCH] for series in drawn for point in series.points)
    by_epoch = all(epoch is not None and epoch >= 0 for epoch in epochs)
    if kind in ("step", "epoch") and by_epoch and not any(series.epochs_disordered for series in drawn):
        return Axis("epoch")
    return Axis()


def _step_axis(drawn: list[Series], first_epoch: int, steps_restart: bool) -> Axis:
    known = [each.first_epoch for each in drawn if each.first_epoch is not None and not _counts_on(each)]
    # A figure that is reported once an epoch has the same step each time, or has only one point yet.
    once = steps_restart and drawn and all(series.count == 1 and series.total for series in drawn)
    if not (known or once or any(series.steps_restart for series in drawn)):
        return Axis("step")
    first_epoch = min([first_epoch, *known])
    if total := max(series.total for series in drawn):
        return Axis("step", total, first_epoch)
    length = max(series.highest_step + (1 if series.has_step_zero else 0) for series in drawn)
    past_first = any((series.points[-1][EPOCH] or 0) > first_epoch for series in drawn)
    is_sure = any(series.has_every_step and series.steps_restart for series in drawn)
    return Axis("step", length, first_epoch, estimated=past_first and not is_sure)


def _counts_on(series: Series) -> bool:
    """Return whether its steps have been seen to go on from one epoch into the next."""
    spans_epochs = series.points[0][EPOCH] != series.points[-1][EPOCH]
    return spans_epochs and not (series.steps_restart or series.total)


def _is_rising(axis: Axis, series: Series) -> bool:
    return all(before < after for before, after in pairwise(axis.x(point, 0) for point in series.points))
