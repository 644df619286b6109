"""Finds the rank that the others keep waiting for. All share one step time, so only stacks can tell."""

from statistics import fmean, median
from typing import NamedTuple

from jobs.stacks.frames import Doing, position_of
from jobs.stacks.processes import Process, Thread
from jobs.stacks.report import Capture

ROUNDS, FEWEST_ROUNDS = 12, 8
GAP = 0.4  # By how much less of its time it waits than most others do.


class Straggler(NamedTuple):
    rank: int
    where: str
    others_wait: int  # In percent of their time.


def find_straggler(capture: Capture) -> Straggler | None:
    programs = [each for each in capture.programs if len(each.main_threads) >= FEWEST_ROUNDS]
    if len(programs) < 2 or len(programs) < len(capture.programs) or capture.unanswered or capture.unread:
        return None
    (least, slowest), *others = sorted(
        ((_waiting_share(each), each) for each in programs), key=lambda pair: pair[0]
    )
    usual = median(share for share, _process in others)
    rivals = (process for share, process in others if share - least < GAP / 2)
    if usual - least < GAP or any(each.rank != slowest.rank for each in rivals):
        return None
    positions = [position_of(each.stack) for each in slowest.main_threads if not _waits(each)]
    return Straggler(slowest.rank, max(positions, key=positions.count).where, round(100 * usual))


def _waiting_share(process: Process) -> float:
    return fmean(map(_waits, process.main_threads))


def _waits(thread: Thread) -> bool:
    doing = position_of(thread.stack).doing
    return doing is Doing.COLLECTIVE or (doing is Doing.BACKWARD and not thread.active)
