"""What the samples mean. A finding is stored as its kind and values, and worded for each reader."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from jobs.usage.samples import Activity
from jobs.usage.track import Track

THROTTLED_SHARE = 0.25
NEARLY_FULL = 0.95
MEMORY_HORIZON_SECONDS = 2 * 3600
LASTING_SECONDS = 60
LONG_IDLE_SECONDS = 300
Finding = dict[str, Any]


def find(tracks: Sequence[Track], now: float) -> list[Finding]:
    """Return the worst case of each kind, with the number of other instances that it holds for."""
    activities = [activity for track in tracks for activity, _since in track.activities]
    most_work = activities.count(Activity.WORKING) * 2 >= len(activities)
    cases: dict[str, list[tuple[float, Finding]]] = {}
    for track in tracks:
        for weight, finding in (*_of_container(track), *_of_accelerators(track, now, most_work)):
            cases.setdefault(finding["kind"], []).append((weight, finding | {"rank": track.instance.rank}))
    findings = [max(each, key=lambda case: case[0])[1] | {"others": len(each) - 1} for each in cases.values()]
    since = idle_since(tracks)
    if since and now - since >= LONG_IDLE_SECONDS and Activity.SPINNING not in activities:
        findings.append({"kind": "all_idle", "minutes": int(now - since) // 60})
    return findings


def idle_since(tracks: Sequence[Track]) -> float | None:
    """Return since when every accelerator is known to be idle or spinning."""
    states = [state for track in tracks for state in track.activities]
    resting = all(activity in (Activity.IDLE, Activity.SPINNING) for activity, _since in states)
    return max(since for _activity, since in states) if states and resting else None


def _of_container(track: Track) -> Iterator[tuple[float, Finding]]:
    sample = track.latest
    assert sample
    if track.throttled >= THROTTLED_SHARE and sample.cpu_limit:
        percent, cores = round(100 * track.throttled), round(sample.cpu_limit, 3)
        yield percent, {"kind": "throttled", "percent": percent, "cores": cores}
    seconds = track.seconds_to_memory_limit
    full = (sample.memory_bytes or 0) / sample.memory_limit_bytes if sample.memory_limit_bytes else 0
    if seconds is not None and seconds < MEMORY_HORIZON_SECONDS:
        minutes = max(1, round(seconds / 60)) if seconds < 600 else 5 * round(seconds / 300)
        yield -seconds, {"kind": "memory_rising", "minutes": minutes}
    elif full >= NEARLY_FULL:
        yield full, {"kind": "memory_full", "percent": min(int(100 * full), 100)}


def _of_accelerators(track: Track, now: float, most_work: bool) -> Iterator[tuple[float, Finding]]:
    def first(wanted: Activity, seconds: float) -> int | None:
        lasting = (each is wanted and now - since >= seconds for each, since in track.activities)
        return next((index for index, holds in enumerate(lasting) if holds), None)

    for kind, activity, seconds in (
        ("one_idle", Activity.IDLE, LASTING_SECONDS),
        ("spinning", Activity.SPINNING, LASTING_SECONDS),
        ("unknown", Activity.UNKNOWN, 0),
    ):
        if (index := first(activity, seconds)) is not None and (most_work or kind != "one_idle"):
            yield 0, {"kind": kind, "index": index}


def sentence(finding: Finding, unit: str) -> str:
    sentences = {
        "throttled": _(
            "Rank %(rank)s is throttled %(percent)s%% of the time: it wants more CPU than its limit of "
            "%(cores)s."
        ),
        "memory_rising": ngettext(
            "At this rate, the memory of rank %(rank)s reaches its limit in about %(minutes)s minute.",
            "At this rate, the memory of rank %(rank)s reaches its limit in about %(minutes)s minutes.",
            finding.get("minutes", 0),
        ),
        "memory_full": _("Rank %(rank)s uses %(percent)s%% of its memory limit."),
        "one_idle": _("%(unit)s %(index)s of rank %(rank)s is idle while the others work."),
        "spinning": _(
            "%(unit)s %(index)s of rank %(rank)s is busy at idle power: it is probably stuck in a collective."
        ),
        "all_idle": _("The job's %(unit)ss have been idle for %(minutes)s minutes."),
        "unknown": _(
            "The %(unit)s use of rank %(rank)s is unknown: the vendor's tool is missing there, or does not "
            "report it."
        ),
        "forbidden": _("Usage is unknown: the pool's account may not run commands in pods (pods/exec)."),
    }
    values = finding | {"unit": unit, "cores": f"{finding.get('cores', 0):g}"}
    text = sentences[finding["kind"]] % values
    if others := finding.get("others"):
        more = ngettext("It is similar for %d other rank.", "It is similar for %d other ranks.", others)
        return f"{text} {more % others}"
    return text
