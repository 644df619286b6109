"""Stores one attempt's samples, and sums them up for pages that cannot read them all."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean, median

from jobs.models import UsageSummary
from jobs.models.usage import STALE_SECONDS
from jobs.usage import findings
from jobs.usage.accounting.idle import IdleCounter
from jobs.usage.samples import INTERVAL_SECONDS, Accelerator, Activity, Sample, known
from jobs.usage.store import SPREAD, Series
from jobs.usage.track import Sized, Track

SUMMARY_SECONDS = INTERVAL_SECONDS - 3  # So there is one after each sample.
MOST_LINES = 8  # With more instances or accelerators than this, a chart shows their spread.
MOST_OUTLIERS = 3
# An outlier's mean is further than this from the median: a share of it, and an amount.
OUTLIER_SHARE = 0.3
OUTLIER_AMOUNTS = {"cpu": 0.1, "throttled": 0.2, "memory": 100 * 1024**2, "utilization": 10}


class Recorder:
    def __init__(
        self, job_id: str, number: int, instances: Sequence[Sized], summary: UsageSummary, idle: IdleCounter
    ) -> None:
        """`summary` and `idle` are the attempt's, which an earlier watcher may have begun."""
        self.summary = summary
        self.idle = idle
        self.tracks = {each.rank: Track(each) for each in instances}
        self._series = {each.rank: Series(job_id, number, each.rank) for each in instances}
        many = max(len(instances), sum(each.size.accelerators for each in instances)) > MOST_LINES
        self._spread = [Series(job_id, number, name) for name in SPREAD] if many else []
        self._summarized_at, self._summarized = 0.0, 0

    def add(self, rank: int, sample: Sample) -> None:
        track = self.tracks[rank]
        self.idle.add(track.instance.pool, sample, track.latest)
        track.add(sample)
        peak = self.summary.peaks.setdefault(f"{track.instance.pool} {track.instance.role}", {})
        for name in ("cpu_cores", "memory_bytes"):
            if (value := getattr(sample, name)) is not None:
                peak[name] = max(value, peak.get(name, 0))
        peak["throttled"] = max(round(track.throttled, 2), peak.get("throttled", 0))
        peak["seconds"] = max(
            peak.get("seconds", 0), round(sample.time - peak.setdefault("since", sample.time))
        )
        self._series[rank].append(sample)

    def summarize(
        self, running: set[int], forbidden: bool, now: float, pause: float = SUMMARY_SECONDS
    ) -> bool:
        """Bring the summary up to date if that is due, and return whether it was."""
        fresh = [self.tracks[rank] for rank in sorted(running) if self.tracks[rank].is_fresh(now)]
        if now - self._summarized_at < pause and len(fresh) <= self._summarized:
            return False
        self._summarized_at, self._summarized = now, len(fresh)
        summary = self.summary
        summary.findings = findings.find(fresh, now) + ([{"kind": "forbidden"}] if forbidden else [])
        summary.pools = {
            pool: _totals([each for each in fresh if each.instance.pool == pool])
            for pool in {each.instance.pool for each in fresh}
        }
        self._note_idleness(running, fresh, now)
        summary.at = datetime.fromtimestamp(now, UTC)
        if self._spread and fresh:
            summary.outliers = _outliers(list(self.tracks.values()))
            for series, sample in zip(self._spread, _spread(fresh, now), strict=True):
                series.append(sample)
        return True

    def _note_idleness(self, running: set[int], fresh: list[Track], now: float) -> None:
        summary = self.summary
        holders = {rank for rank in running if self.tracks[rank].instance.size.accelerators}
        since = findings.idle_since(fresh) if holders <= {each.instance.rank for each in fresh} else None
        unbroken = summary.idle_since and now - summary.at.timestamp() < STALE_SECONDS
        if since is None:
            summary.idle_since = None
        elif not unbroken:
            summary.idle_since, summary.spinning = datetime.fromtimestamp(since, UTC), False
        summary.spinning |= any(
            each is Activity.SPINNING for track in fresh for each, _at in track.activities
        )


def _totals(tracks: list[Track]) -> dict[str, float]:
    """Return what the instances use. What is reserved is counted only for those whose use is known."""
    totals: dict[str, float] = defaultdict(float)
    uses = []
    for track in tracks:
        sample, size = track.latest, track.instance.size
        assert sample
        for name, used, reserved in (
            ("cpu", sample.cpu_cores, size.cpu / 1000),
            ("memory", sample.memory_bytes, size.memory),
        ):
            if used is not None:
                totals[f"{name}_used"] += used
                totals[f"{name}_reserved"] += reserved
        uses += known(each.utilization for each in sample.accelerators)
    return dict(totals) | ({"accelerators": len(uses), "utilization": fmean(uses)} if uses else {})


def _spread(tracks: list[Track], now: float) -> list[Sample]:
    """Return the lowest, the median and the highest of each value, as samples with one accelerator."""
    samples = [track.latest for track in tracks if track.latest]
    of_samples = [known(column) for column in zip(*(each[2:-1] for each in samples), strict=True)]
    accelerators = (accelerator for each in samples for accelerator in each.accelerators)
    of_accelerators = [known(column) for column in zip(*accelerators, strict=True)]
    lines = []
    for pick in (min, median, max):
        values, more = (
            [pick(each) if each else None for each in part] for part in (of_samples, of_accelerators)
        )
        lines.append(Sample._make([round(now, 1), INTERVAL_SECONDS, *values, [Accelerator(*more)]]))
    return lines


def _outliers(tracks: list[Track]) -> dict[str, list[int]]:
    """Return the ranks that differ most from the others. One of another size is not compared."""
    usual = Counter(each.instance.size for each in tracks).most_common(1)[0][0]
    alike, found = [each for each in tracks if each.instance.size == usual], {}
    for name, amount in OUTLIER_AMOUNTS.items():
        means = {each.instance.rank: mean for each in alike if (mean := each.mean(name)) is not None}
        middle = median(means.values()) if means else 0
        distances = sorted(((abs(mean - middle), rank) for rank, mean in means.items()), reverse=True)
        far = [rank for distance, rank in distances if distance > max(amount, OUTLIER_SHARE * middle)]
        found[name] = far[:MOST_OUTLIERS] if len(means) > 2 else []
    return found
