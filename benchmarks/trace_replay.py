"""Replays a cluster's job trace through the scheduler, beside strict FIFO and the first release's policy.

    python -m benchmarks.trace_replay [TRACE.csv] [--loads 1.25 1.5] [--workloads plain limits borrowing]

A trace has the columns user (the team), num_gpu, submit_time and duration, with times in minutes.
"""

import argparse
import csv
import math
import os
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
django.setup()

from benchmarks.cluster_model import PER_NODE, Model, Run, cards_of, make_pool, scheduler, shape
from benchmarks.report import figure
from jobs.admission.scheduler import Request, Share, Terms, forecast
from pools.quota import Quota

SHARED = Path(os.environ.get("SHARED_DIR") or Path(__file__).parents[2] / "shared")
WORKLOADS = {
    "plain": "no time limits, no quotas",
    "limits": "time limits of 1 to 3 times the run",
    "borrowing": "equal quotas, no time limits, 3 in 4 jobs preemptible",
}
JOBS_PER_GANG, GANG_NODES, LARGE = 500, (8, 16), 32
GRACE, RELEASED_WINDOW, HOUR = 60, 300, 3600
FORECAST_EVERY = 24 * HOUR


def read_trace(path: Path) -> list[Run]:
    """Return its jobs that have GPUs, and gangs of 64 and 128 that copy some of those jobs' times."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if int(row["num_gpu"])]
    random, teams = Random(0), sorted({row["user"] for row in rows})
    gangs = random.sample(rows, len(rows) // JOBS_PER_GANG)
    rows += [row | {"num_gpu": PER_NODE * random.choice(GANG_NODES)} for row in gangs]
    runs = []
    for number, row in enumerate(rows):
        cards, team = int(row["num_gpu"]), teams.index(row["user"])
        each = cards if cards <= PER_NODE else math.gcd(cards, PER_NODE)
        request = Request(
            str(number), team, team, shape(cards // each, each), since=60 * float(row["submit_time"])
        )
        runs.append(Run(request, 60 * float(row["duration"])))
    return runs


def make_model(trace: list[Run], nodes: int, workload: str) -> Model:
    random, teams = Random(1), {run.request.workspace for run in trace}
    quota = nodes * PER_NODE // len(teams) if workload == "borrowing" else None
    runs = {}
    for run in trace:
        limit = math.ceil(run.seconds * random.uniform(1, 3)) if workload == "limits" else None
        preemptible = quota is not None and (random.random() < 0.75 or cards_of(run.request) > quota)
        runs[run.request.job] = Run(replace(run.request, terms=Terms(preemptible, limit, GRACE)), run.seconds)
    pool = make_pool(nodes, dict.fromkeys(teams, Share(Quota(quota))))
    return Model(replace(pool, scheduled=False), runs)  # Pods are placed at once, so no job waits for that.


def fifo(model: Model) -> None:
    """It knows no quotas, and fills nodes up as the scheduler does."""
    while model.waiting and model.room_for(first := next(iter(model.waiting.values()))):
        model.start(first, model.place(first, min))


def released(model: Model) -> None:
    """By age, with quotas as caps. After five minutes, a job keeps all nodes, or its team's quota."""
    held, blocked = Counter[int](), set()
    for job in model.running.values():
        held[job.request.workspace] += cards_of(job.request)
    for request in list(model.waiting.values()):
        team, overdue = request.workspace, model.now - request.since >= RELEASED_WINDOW
        if team in blocked:
            continue
        # It would refuse a job above the quota. Here that one runs, when its team holds nothing else.
        if held[team] and held[team] + cards_of(request) > (model.pool.shares[team].quota.cards or math.inf):
            blocked.update([team] if overdue else [])
        elif model.room_for(request):
            model.start(request, model.place(request, max))  # Kubernetes spreads pods by default.
            held[team] += cards_of(request)
        elif overdue:
            return


class WithForecasts:
    """The scheduler, and now and then its estimates. Like jobs are a team's ended ones of the same size."""

    def __init__(self) -> None:
        self.due, self.asked = 0.0, 0
        self.estimates: list[tuple[str, float, float]] = []  # The job, when it was told, and what.

    def __call__(self, model: Model) -> None:
        scheduler(model)
        if model.now < self.due:
            return
        self.due, past = model.now + FORECAST_EVERY, defaultdict(list)
        for job, run in model.runs.items():
            if run.started < model.now and job not in model.running and job not in model.waiting:
                past[run.request.workspace, run.request.shape].append(run.seconds)
        for seconds in past.values():
            seconds.sort()

        def informed(request: Request) -> Request:
            return replace(request, like_runs=past[request.workspace, request.shape])

        now = model.snapshot()
        admitted = [replace(job, request=informed(job.request)) for job in now.admitted]
        found = forecast(replace(now, admitted=admitted, waiting=list(map(informed, now.waiting))), model.now)
        never_ran = [job for job in model.waiting if model.runs[job].started == math.inf]
        self.asked += len(never_ran)
        self.estimates += [(job, model.now, found[job].start) for job in never_ran if job in found]

    def error(self, model: Model) -> str:
        errors = [
            (abs(model.runs[job].started - start), model.runs[job].started - at)
            for job, at, start in self.estimates
        ]
        if not errors:
            return "none made"
        share = statistics.median(error / wait for error, wait in errors)
        minutes = statistics.median(error for error, _wait in errors) / 60
        return f"{minutes:.0f} min, {share:.0%} of the wait; {len(errors) / self.asked:.0%} of jobs had one"


def measure(model: Model, policy: Callable[[Model], object]) -> dict[str, float]:
    """Waits are in hours, until the first start."""
    model.play(policy)
    runs, by_team = list(model.runs.values()), defaultdict(list)
    waits = [(run.started - run.request.since) / HOUR for run in runs]
    for run, wait in zip(runs, waits, strict=True):
        by_team[run.request.workspace].append(wait)
    large = [wait for run, wait in zip(runs, waits, strict=True) if cards_of(run.request) >= LARGE]
    capacity = model.seconds_with_queue * len(model.free) * PER_NODE
    return {
        "in use %": 100 * model.used_with_queue / capacity if capacity else 100,
        "median": statistics.median(waits),
        "p99": statistics.quantiles(waits, n=100)[98],
        "longest": max(waits),
        "worst team": max(map(statistics.median, by_team.values())),
        "large": statistics.median(large or [0]),
        "lost %": 100
        * sum(run.lost for run in runs)
        / sum(run.seconds * cards_of(run.request) for run in runs),
    }


def compare(trace: list[Run], nodes: int, workload: str) -> bool:
    print(f"  {nodes * PER_NODE:,} GPUs; {WORKLOADS[workload]}")
    results, forecasts = {}, WithForecasts()
    policies: dict[str, Callable[[Model], object]] = {
        "FIFO": fifo,
        "077f259": released,
        "Trainshed": forecasts,
    }
    for name, policy in policies.items():
        results[name] = measure(model := make_model(trace, nodes, workload), policy)
        print(
            f"    {name:<10}",
            *(f"{label} {value:.1f};" for label, value in results[name].items()),
            flush=True,
        )
    ours, ratio = (
        results["Trainshed"],
        results["Trainshed"]["median"] / (results["FIFO"]["median"] or math.inf),
    )
    return all(
        [
            figure(
                "  GPUs in use while jobs wait", f"{ours['in use %']:.1f}%", "95%", ours["in use %"] >= 95
            ),
            figure("  Median wait, against FIFO's", f"{ratio:.2f}", "0.33", ratio < 1 / 3),
            figure("  Jobs that never started", str(len(model.waiting)), "0", not model.waiting),
            figure("  Work lost to preemption", f"{ours['lost %']:.2f}%", "2%", ours["lost %"] < 2),
            figure("  Median error of the estimate", forecasts.error(model)),
        ]
    )


def main() -> bool:
    parser = argparse.ArgumentParser()
    parser.add_argument("trace", nargs="?", type=Path, default=SHARED / "traces" / "philly-chronus.csv")
    parser.add_argument("--loads", nargs="+", type=float, default=[1.25, 1.5], help="demand over capacity")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    given = parser.parse_args()
    if not given.trace.is_file():
        sys.exit(f"There is no trace at {given.trace}. Name one, or set SHARED_DIR.")
    trace = read_trace(given.trace)
    arrivals = [run.request.since for run in trace]
    demand = sum(run.seconds * cards_of(run.request) for run in trace) / (max(arrivals) - min(arrivals))
    sizes = [max(round(demand / load / PER_NODE), *GANG_NODES) for load in given.loads]
    held = [compare(trace, nodes, workload) for nodes in sizes for workload in given.workloads]
    return all(held)


if __name__ == "__main__":
    sys.exit(not main())
