"""The last lines of many instances at once."""

from collections import defaultdict

from jobs.logs.store import Line, Log, Selection, Source

TAIL_LINES = 250
_PRINTED = frozenset({Source.PROGRAM, Source.TRAINSHED, Source.FETCH})


def read_tails(log: Log, ranks: set[int]) -> dict[int, list[Line]]:
    """One pass backwards. Each segment is read only for the ranks that still lack lines."""
    tails: dict[int, list[Line]] = defaultdict(list)
    wanted = set(ranks)
    for segment, begin, end in log.segments(backwards=True):
        runs = segment.runs(Selection(frozenset(wanted)), begin, end)
        for start, stop in reversed(runs):
            for chunk_stop in range(stop, start, -TAIL_LINES):
                chunk_start = max(chunk_stop - TAIL_LINES, start)
                if wanted.isdisjoint(map(ord, segment.ranks(chunk_start, chunk_stop))):
                    continue
                for line in reversed(segment.lines(chunk_start, chunk_stop)):
                    if line.rank in wanted and line.source in _PRINTED:
                        tails[line.rank].append(line)
                        if len(tails[line.rank]) == TAIL_LINES:
                            wanted.remove(line.rank)
        if not wanted:
            break
    return {rank: tails[rank][::-1] for rank in ranks}
