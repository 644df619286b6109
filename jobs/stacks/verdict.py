"""Whether an attempt that prints and writes nothing is hung, from two looks and its usage. It is pure."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from jobs.stacks.frames import Doing, Stack
from jobs.stacks.processes import Part, Process
from jobs.stacks.report import Capture, waits_for_peers
from jobs.usage.samples import Activity, Sample, known

TICKS_PER_SECOND = 100
BUSY_CORES = 0.05
OTHERS_BUSY_CORES = 0.3  # Of an instance's processes that are not Python's. Looking costs some CPU too.
# Where the kernel has a thread that sleeps. Before Python 3.11, time.sleep called select.
SLEEPING = ("nanosleep", "do_select", "pause", "sigsuspend", "sigtimedwait")


class Sign(Enum):
    WORKS = auto()  # It has moved on.
    BUSY = auto()  # It computes or reads, always on the same line.
    STUCK = auto()
    UNCLEAR = auto()  # It sleeps, polls or serves, or too little is known.


class Mark(NamedTuple):
    """What is kept of a process from the first look."""

    counters: dict[str, float]
    stack: int


def marks_of(capture: Capture) -> dict[str, Mark]:
    return {_key(each): Mark(each.counters, _digest(each.stack)) for each in capture.processes}


def accelerator_activity(samples: Sequence[Sample]) -> Activity:
    """Return what an instance's accelerators did. Full use at an unknown power may be work or spinning."""
    seen = {
        Activity.UNKNOWN
        if each.utilization == 100 and not (each.power_watts and each.power_limit_watts)
        else each.activity
        for sample in samples
        for each in sample.accelerators
    }
    order = (Activity.WORKING, Activity.UNKNOWN, Activity.SPINNING, Activity.IDLE)
    return next((each for each in order if each in seen), Activity.UNKNOWN)


def is_hung(
    before: Mapping[str, Mark], after: Capture, usage: Mapping[int, Sequence[Sample]], has_limit: bool
) -> bool:
    """`usage` is each running rank's since the first look. `has_limit`: the job has a silence limit.

    By default a job is hung only if something is seen to be stuck, and nothing to compute.
    """
    by_rank = defaultdict(list)
    for process in after.processes:
        by_rank[process.rank].append(process)
    signs = {
        sign for rank, samples in usage.items() for sign in _signs(before, by_rank[rank], samples, has_limit)
    }
    if Sign.WORKS in signs:
        return False
    if has_limit:
        return Sign.STUCK in signs or Sign.BUSY not in signs
    return Sign.STUCK in signs and Sign.BUSY not in signs and not after.unanswered


def _signs(
    before: Mapping[str, Mark], processes: list[Process], samples: Sequence[Sample], has_limit: bool
) -> Iterator[Sign]:
    activity = accelerator_activity(samples)
    if activity is Activity.WORKING:
        yield Sign.WORKS
        return
    if activity is Activity.SPINNING:  # Its processes then spin too.
        yield Sign.STUCK
        yield from (Sign.WORKS for each in processes if each.part is Part.PROGRAM and _moved(before, each))
        return
    helpers = [each for each in processes if each.part is Part.HELPER]
    programs = [each for each in processes if each.part is Part.PROGRAM and each.stack]
    yield from (_sign_of(before, each, helpers) for each in programs)
    if any(_cores(before, each) > BUSY_CORES for each in helpers):
        yield Sign.BUSY
    cores = known(each.cpu_cores for each in samples)
    unexplained = min(cores, default=0) - sum(_cores(before, each) for each in (*programs, *helpers))
    # Without stacks, computing cannot be told from spinning in a collective, and so the user's limit decides.
    if unexplained > OTHERS_BUSY_CORES and (programs or not has_limit):
        yield Sign.BUSY


def _sign_of(before: Mapping[str, Mark], process: Process, helpers: list[Process]) -> Sign:
    assert process.position
    if _moved(before, process) or _growth(before, process, "collectives"):
        return Sign.WORKS
    woke, doing = _growth(before, process, "wakeups"), process.position.doing
    if waits_for_peers(process) and not woke:
        return Sign.STUCK
    if _cores(before, process) > BUSY_CORES:
        return Sign.BUSY
    if doing is Doing.LOADER:  # It polls, and so do the workers that have nothing to do.
        blocked = any(_key(each) in before and not _growth(before, each, "wakeups") for each in helpers)
        return Sign.STUCK if blocked else Sign.UNCLEAR
    sleeps = doing is Doing.SERVING or any(name in process.waits_in for name in SLEEPING)
    # It may wait for a thread or a child, and the kernel need not say where it waits.
    shares_work = (
        process.stack[0].file.endswith(("threading.py", "subprocess.py")) or len(process.waits_in) < 2
    )
    if sleeps or shares_work or waits_for_peers(process):
        return Sign.UNCLEAR
    return Sign.BUSY if woke else Sign.STUCK


def _moved(before: Mapping[str, Mark], process: Process) -> bool:
    if (mark := before.get(_key(process))) is None:
        return bool(before)  # It is new.
    digests = {mark.stack, *(_digest(each.stack) for each in process.main_threads)} - {_digest(())}
    return len(digests) > 1


def _growth(before: Mapping[str, Mark], process: Process, counter: str) -> float:
    mark = before.get(_key(process))
    return process.counters.get(counter, 0) - mark.counters.get(counter, 0) if mark else 1


def _cores(before: Mapping[str, Mark], process: Process) -> float:
    seconds = _growth(before, process, "uptime")
    return _growth(before, process, "ticks") / TICKS_PER_SECOND / seconds if seconds > 0 else 0


def _key(process: Process) -> str:
    return f"{process.rank} {process.pid}"


def _digest(stack: Stack) -> int:
    """Return a number for where the program's own code is. A library's polling does not change it."""
    own = [frame for frame in stack if not frame.library]
    return zlib.crc32(repr(own or list(stack)).encode())
