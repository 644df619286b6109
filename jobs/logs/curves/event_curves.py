"""The curves that come from event files, in the shape of those from the log."""

from bisect import bisect_left, bisect_right
from typing import Any, NamedTuple

from jobs.logs.curves.scalars import Scalars, ScalarSeries


class EventLine(NamedTuple):
    job_id: str
    attempt: int
    scalars: Scalars
    series: ScalarSeries


def event_curve(name: str, lines: list[EventLine], window: tuple[float, float] | None) -> dict[str, Any]:
    """Return a curve with a series for each attempt, oldest first."""
    by_step = all(line.series.has_steps for line in lines)
    drawn, earlier = [], 0
    for job_id, attempt, scalars, series in lines:
        x, y = series.steps if by_step else [earlier + count for count in series.counts], series.values
        if window:
            part = slice(bisect_left(x, window[0]), bisect_right(x, window[1]))
            x, y = x[part], y[part]
        drawn.append({"job": job_id, "attempt": attempt, "rank": scalars.rank, "x": x, "y": y})
        earlier += series.count
    notes = {
        "thinned": any(line.series.count > len(line.series.counts) for line in lines),
        "incomplete": any(line.scalars.incomplete for line in lines),
    }
    return {
        "name": name,
        "axis": "step" if by_step else "",
        "last": lines[-1].series.last,
        "series": drawn,
        "notes": [note for note, holds in notes.items() if holds],
        "source": "events",
        "tag": lines[-1].series.tag,
    }
