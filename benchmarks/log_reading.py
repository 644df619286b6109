"""Reading a large log of 1,024 instances through the API: python -m benchmarks.log_reading [MB, from 64]

The ranks take turns, four lines each, and the last rank prints only at the very start. Figures and times are
random, as a training's are to a compressor. The files are in the page cache. Each time is the median of whole
HTTP requests, first as the log is written and then as it is packed.
"""

import random
import statistics
import sys
import time
from pathlib import Path

from django.conf import settings

from benchmarks.consoles import running_console
from benchmarks.report import figure
from jobs.logs.store import Source, Writer
from tests.harness.console import Console

BYTES = (int(sys.argv[1]) if sys.argv[1:] else 1024) * 2**20
RANKS = 1024
TAIL_MS, SEARCH_MS, GROWTH_MB = 50, 200, 32
PACKED_SHARE = 0.2
WARNING_STEPS = 1024
MEAN_NANOSECONDS = 1_000_000  # Between lines.
MAKE_JOB = f"""
from django.utils import timezone
from tests.jobs.logs.helpers import make_job
job = make_job({RANKS}, "succeeded", logs_drained=True)
job.attempts.update(phase="released", phase_times={{"released": timezone.now().isoformat()}})
print(job.id)
"""


def report(step: int) -> bytes:
    loss, accuracy, speed = random.gauss(2.3, 0.1), random.gauss(0.9, 0.01), random.gauss(15800, 100)
    line = b"Step %07d loss=%.4f accuracy=%.4f lr=3.0e-04 tokens/s=%.1f grad_norm=%.2f data=0.012s OK\n"
    return line % (step, loss, accuracy, speed, random.gauss(0.8, 0.05))


def write_log(directory: Path) -> int:
    settings.configure(LOG_CAP_BYTES=2 * BYTES)
    writer, size, step, now = Writer(directory), 0, 0, time.time_ns()
    while size < BYTES:
        for rank in range(RANKS - 1 if step else RANKS):
            times = [now := now + random.randrange(MEAN_NANOSECONDS * 2) for _ in range(4)]
            writer.append(rank, Source.PROGRAM, [report(step + index) for index in range(4)], times)
        if step % WARNING_STEPS == WARNING_STEPS // 2:
            writer.append(7, Source.PROGRAM, [b"Overflow: the scale is halved\n"], [now])
        size, step = size + writer.waiting_bytes, step + 4
        writer.flush()
    writer.append(7, Source.PROGRAM, [b"The Needle\n"], [now])
    writer.flush()
    writer.close()
    return size + len(b"The Needle\n")


def first_matches(console: Console, work: str, path: str, phrase: str) -> bool:
    """Search as the viewer does, until there is something to show."""
    taken = []
    for _ in range(5):
        started, reply = time.perf_counter(), {"lines": [], "next": 0}
        while not reply["lines"]:
            reply = console.api.get(path, params={"q": phrase, "seconds": 0.1, "after": reply["next"]}).json()
        taken.append(1000 * (time.perf_counter() - started))
    median = statistics.median(taken)
    return figure(
        work, f"{median:.0f} ms (at most {max(taken):.0f}, n=5)", f"{SEARCH_MS} ms", median < SEARCH_MS
    )


def timed(
    console: Console, work: str, target: int, rounds: int, path: str, lines: int, **query: object
) -> bool:
    taken = []
    for _ in range(rounds):
        started = time.perf_counter()
        reply = console.api.get(path, params=query)
        taken.append(1000 * (time.perf_counter() - started))
        assert len(reply.json()["lines"]) == lines
    median = statistics.median(taken)
    return figure(
        work, f"{median:.0f} ms (at most {max(taken):.0f}, n={rounds})", f"{target} ms", median < target
    )


def download(console: Console, path: str, size: int) -> bool:
    web, started = console.part("web"), time.perf_counter()
    before = peak = web.memory_info().rss
    with console.api.stream("GET", path) as reply:
        for chunk in reply.iter_raw(4 * 2**20):
            size -= len(chunk)
            peak = max(peak, web.memory_info().rss)
    assert size == 0
    growth = (peak - before) / 2**20
    measured = f"{growth:.0f} MB, in {time.perf_counter() - started:.1f} s"
    return figure(
        "Download: growth of the web server's memory", measured, f"{GROWTH_MB} MB", growth < GROWTH_MB
    )


def read(console: Console, logs: str, size: int) -> list[bool]:
    lines = f"{logs}lines/"
    return [
        timed(console, "Last 400 lines, merged", TAIL_MS, 21, lines, 400, limit=400),
        timed(console, "Last 400 lines of one rank", TAIL_MS, 21, lines, 400, limit=400, rank=500),
        timed(console, "Last lines of the quiet rank", TAIL_MS, 21, lines, 4, rank=RANKS - 1),
        first_matches(console, "First matches, with one in each 100 MB", f"{logs}search/", "overflow"),
        first_matches(console, "The only match, in the last line", f"{logs}search/", "the needle"),
        download(console, logs, size),
    ]


def main() -> bool:
    with running_console() as console:
        job_id = console.shell(MAKE_JOB).strip()
        size = write_log(directory := console.data_dir / "logs" / job_id / "1")
        figure("The log", f"{size / 2**20:,.0f} MB, {RANKS:,} instances")
        results = read(console, f"jobs/{job_id}/logs/", size)
        started = time.perf_counter()
        console.shell(
            f"import pathlib, jobs.logs.archiving as it; it.pack_log(pathlib.Path({str(directory)!r}))"
        )
        share = sum(path.stat().st_size for path in directory.iterdir()) / size
        measured = f"{share:.1%} of the text, in {time.perf_counter() - started:.0f} s"
        results.append(figure("Packed", measured, f"{PACKED_SHARE:.0%}", share <= PACKED_SHARE))
        return all(results + read(console, f"jobs/{job_id}/logs/", size))


if __name__ == "__main__":
    sys.exit(not main())
