"""Reading a large log of 1,024 instances through the API: python -m benchmarks.log_reading [MB, from 64]

The ranks take turns, four lines each, and the last rank prints only at the very start. The files are in the
page cache, as a running job's are. Each time is the median of whole HTTP requests.
"""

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
TAIL_MS, SEARCH_MS, GROWTH_MB = 50, 2000, 32
MAKE_JOB = f"""
from django.utils import timezone
from tests.jobs.logs.helpers import make_job
job = make_job({RANKS}, "succeeded", logs_drained=True)
job.attempts.update(phase="released", phase_times={{"released": timezone.now().isoformat()}})
print(job.id)
"""


def write_log(directory: Path) -> int:
    settings.configure(LOG_CAP_BYTES=2 * BYTES)
    writer, size, step = Writer(directory), 0, 0
    report = (
        b"Step %07d loss=2.3026 accuracy=0.9132 lr=3.0e-04 tokens/s=15873.2 grad_norm=0.81 data=0.012s OK\n"
    )
    while size < BYTES:
        texts, times = [report % (step + index) for index in range(4)], [time.time_ns()] * 4
        for rank in range(RANKS - 1 if step else RANKS):
            writer.append(rank, Source.PROGRAM, texts, times)
        size, step = size + writer.waiting_bytes, step + 4
        writer.flush()
    writer.append(7, Source.PROGRAM, [b"The Needle\n"], [time.time_ns()])
    writer.flush()
    return size + len(b"The Needle\n")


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


def main() -> bool:
    with running_console() as console:
        job_id = console.shell(MAKE_JOB).strip()
        size = write_log(console.data_dir / "logs" / job_id / "1")
        figure("The log", f"{size / 2**20:,.0f} MB, {RANKS:,} instances")
        logs = f"jobs/{job_id}/logs/"
        results = [
            timed(console, "Last 400 lines, merged", TAIL_MS, 21, f"{logs}lines/", 400, limit=400),
            timed(
                console, "Last 400 lines of one rank", TAIL_MS, 21, f"{logs}lines/", 400, limit=400, rank=500
            ),
            timed(console, "Last lines of the quiet rank", TAIL_MS, 21, f"{logs}lines/", 4, rank=RANKS - 1),
            timed(console, "Search of all, ignoring case", SEARCH_MS, 5, f"{logs}search/", 1, q="the needle"),
            timed(
                console,
                "Search of all, matching case",
                SEARCH_MS,
                5,
                f"{logs}search/",
                1,
                q="Needle",
                match_case=True,
            ),
            download(console, logs, size),
        ]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
