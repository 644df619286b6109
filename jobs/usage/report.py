"""An attempt's usage as plain data, for its page and the API."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from jobs.models import FINAL_STATES, Attempt, Reason, UsageSummary, Why
from jobs.planning import InstancePlan, ResolvedSpec, make_plan
from jobs.usage import findings
from jobs.usage.recorder import MOST_LINES
from jobs.usage.samples import Sample
from jobs.usage.sizes import suggest_sizes
from jobs.usage.store import HIGHEST, LOWEST, MAX_SAMPLES, MEDIAN, Series
from pools.profiles.schema import common_unit

SAMPLES_PER_REPLY = 20_000
# By name: a sample's value, the value that bounds it, and the mean by which its outliers are chosen.
OF_INSTANCES = {
    "cpu": ("cpu_cores", "cpu_limit", "cpu"),
    "throttled": ("cpu_throttled", "", "throttled"),
    "memory": ("memory_bytes", "memory_limit_bytes", "memory"),
}
OF_ACCELERATORS = {
    "utilization": ("utilization", "", "utilization"),
    "accelerator_memory": ("memory_bytes", "memory_total_bytes", "utilization"),
    "power": ("power_watts", "power_limit_watts", "utilization"),
}


class UsageReport:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.plan = make_plan(ResolvedSpec.model_validate(attempt.resolved)) if attempt.resolved else None
        self.planned: list[InstancePlan] = self.plan.instances if self.plan else []
        self.summary = UsageSummary.objects.filter(attempt=attempt).first() or UsageSummary()
        pools = self.plan.resolved.pools.values() if self.plan else ()
        self.unit = common_unit(each.profile for each in pools)
        self._read: dict[int | str, list[Sample]] = {}

    @cached_property
    def remarks(self) -> dict[str, Any]:
        ended = self.attempt.state in FINAL_STATES
        current = self.summary.findings if self.summary.is_fresh and not ended else []
        found = [{"kind": each["kind"], "sentence": findings.sentence(each, self.unit)} for each in current]
        if self.summary.straggler.get("steady") and not ended:
            found.append(
                {"kind": "straggler", "sentence": Reason(Why.STRAGGLER, self.summary.straggler).sentence}
            )
        sizes = suggest_sizes(self.attempt, self.plan, self.summary.peaks) if ended and self.plan else ()
        return {
            "attempt": self.attempt.number,
            "ended": ended,
            "unit": self.unit,
            "findings": found,
            "suggested_sizes": list(sizes),
        }

    def instances(self, rank: int | None, last: int | None) -> list[dict[str, Any]]:
        chosen = [each for each in self.planned if rank in (None, each.rank)]
        last = min(last or MAX_SAMPLES, SAMPLES_PER_REPLY // max(len(chosen), 1))
        return [
            {
                "rank": each.rank,
                "role": each.role,
                "pool": each.pool,
                "requested": _requested(each),
                "samples": [_as_data(sample) for sample in self._series(each.rank).read(last)],
            }
            for each in chosen
        ]

    def charts(self) -> list[dict[str, Any]]:
        charts = [self._chart(name, *fields, False) for name, fields in OF_INSTANCES.items()]
        if any(each.size.accelerators for each in self.planned):
            charts += [self._chart(name, *fields, True) for name, fields in OF_ACCELERATORS.items()]
        return [each for each in charts if each["lines"]]

    def _chart(self, name: str, field: str, limit: str, mean: str, of_accelerators: bool) -> dict[str, Any]:
        count = sum(each.size.accelerators if of_accelerators else 1 for each in self.planned)
        is_spread = count > MOST_LINES
        spread = {HIGHEST: _("Highest"), MEDIAN: _("Median"), LOWEST: _("Lowest")} if is_spread else {}
        ranks = self.summary.outliers.get(mean, []) if is_spread else range(len(self.planned))
        lines, limits = [], set()
        for source in (*spread, *ranks):
            samples = self._samples(source)
            parts: Any = [samples]
            if of_accelerators:
                parts = list(zip(*(each.accelerators for each in samples), strict=False))
            own = []
            for index, part in enumerate(parts):
                values = [getattr(each, field) for each in part]
                label = spread.get(str(source)) or self._label(source, index if of_accelerators else None)
                if any(value is not None for value in values):
                    own.append({"label": label, **_with_gaps(samples, values)})
                    limits.add(getattr(part[-1], limit, None))
            if is_spread:  # Of an outlier's accelerators, the least used will do.
                own = sorted(own, key=lambda line: sum(value or 0 for value in line["y"]))[:1]
            lines += own
        asked = {"cpu": "cpu_cores", "memory": "memory_bytes"}.get(name, "")
        requests = (_requested(each).get(asked) for each in self.planned)
        bounds = {
            "limit": max(filter(None, limits), default=None),
            "requested": max(filter(None, requests), default=None),
        }
        return {"name": name, "spread": is_spread, "lines": lines, **bounds}

    def _label(self, rank: int | str, index: int | None) -> str:
        label = _("Rank %(rank)s") % {"rank": rank}
        return label if index is None else f"{label} · {self.unit} {index}"

    def _series(self, name: int | str) -> Series:
        return Series(self.attempt.job_id, self.attempt.number, name)

    def _samples(self, name: int | str) -> list[Sample]:
        if name not in self._read:
            self._read[name] = self._series(name).read()
        return self._read[name]


def _requested(instance: InstancePlan) -> dict[str, float | None]:
    size = instance.size
    return {
        "cpu_cores": size.cpu / 1000 or None,
        "memory_bytes": size.memory or None,
        "accelerators": size.accelerators,
    }


def _as_data(sample: Sample) -> dict[str, Any]:
    accelerators = [{"index": index, **each._asdict()} for index, each in enumerate(sample.accelerators)]
    time = datetime.fromtimestamp(sample.time, UTC).isoformat(timespec="milliseconds")
    return sample._asdict() | {"time": time, "accelerators": accelerators}


def _with_gaps(samples: list[Sample], values: list[float | None]) -> dict[str, list]:
    """Return a line's points, with a null wherever nothing was measured."""
    x: list[float] = []
    y: list[float | None] = []
    for sample, value in zip(samples, values, strict=False):
        if x and sample.time <= x[-1]:
            continue
        if x and sample.time - x[-1] > 2 * sample.seconds + 20:
            x.append(round(x[-1] + 0.05, 2))
            y.append(None)
        x.append(sample.time)
        y.append(value)
    return {"x": x, "y": y}
