"""Jobs whose right results are known, and the journal that they keep out of the console's sight."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

SCALE = int(os.environ.get("FAULTS_JOBS", "50")) // 50
CARD_QUOTA, TRIALS = 2, 5
PROGRAM = """\
me="$TRAINSHED_JOB_NAME $TRAINSHED_ATTEMPT $TRAINSHED_RANK"
trap 'code=143' TERM
echo "start $me 0" >>/disk/journal
n=0
while [ -z "$code" ]; do
  for _ in 1 2 3 4 5; do n=$((n + 1)); echo "$TRAINSHED_RANK:$n"; done
  { sleep 0.5; } 2>/dev/null
  if [ $n -lt $LINES ] || [ ! -e "/disk/$WAITS_FOR" ]; then continue
  elif [ $TRAINSHED_ATTEMPT -gt $FAILURES ]; then code=0
  elif [ $TRAINSHED_RANK = $CULPRIT ]; then code=$EXIT_CODE
  fi
done
echo "end $me $n" >>/disk/journal
exit $code
"""
# How many of fifty jobs are of each sort.
MIX = {
    "succeeds": (11, {}),
    "outlasts": (1, {"waits_for": "calm"}),
    "fails": (5, {"failures": 1}),
    "recovers": (4, {"failures": 1, "retries": 1}),
    "gives-up": (1, {"failures": 2, "retries": 1}),
    "stopped": (4, {"waits_for": "nothing", "stop": "running"}),
    "withdrawn": (3, {"waits_for": "nothing", "stop": "at once"}),
    "queues": (4, {"cards": 1}),
    "follows": (5, {}),
    "trial": (2 * TRIALS, {}),
    "borrows": (1, {"failures": 1}),
    "lends": (1, {}),
}
GPU_POOL, LENDER = "one-gpu", "lender"


@dataclass
class Order:
    name: str
    instances: int
    lines: int
    exit_code: int  # Of the last rank, in each attempt that fails. The other ranks go on until stopped.
    failures: int = 0
    retries: int = 0
    cards: int = 0
    waits_for: str = "journal"  # It does not end by itself before this file exists.
    stop: str = ""
    after: str = ""

    @property
    def sort(self):
        return re.match("[a-z-]+[a-z]", self.name)[0]

    @property
    def attempt_states(self):
        if self.stop:
            return ["stopped"]
        if self.sort == "borrows":
            return ["stopped", "succeeded"]
        return (["failed"] * self.failures + ["succeeded"])[: self.retries + 1]

    def spec(self, pool):
        variables = {
            "LINES": self.lines,
            "WAITS_FOR": self.waits_for,
            "FAILURES": self.failures,
            "CULPRIT": -1 if self.sort == "borrows" else self.instances - 1,
            "EXIT_CODE": self.exit_code,
        }
        task = {
            "pool": pool,
            "instances": self.instances,
            "image": "lab/busybox:1",
            "command": PROGRAM,
            "resources": {"accelerators": self.cards},
            "mounts": [{"storage": "disk", "path": "/disk"}],
        }
        if self.sort in ("borrows", "lends"):
            task |= {"pool": GPU_POOL, "resources": {"accelerators": 1}}
        return {
            "name": self.name,
            "workspace": LENDER if self.sort == "lends" else "default",
            "preemptible": self.sort == "borrows",
            "kind": "pytorch" if self.instances > 1 else "single",
            "env": {name: str(value) for name, value in variables.items()},
            "secret_env": {"TOKEN": "so that there is a Secret to leave behind"},
            "retries": {"limit": self.retries, "on_user_error": True, "backoff_seconds": 1},
            "stop_grace_seconds": 600,
            "tasks": [task],
        }


def draw_orders(random):
    """In the order of submission. Those that must queue come together."""
    orders = {
        (sort, number): Order(
            f"{sort}-{number}",
            instances=1 + (number % 4 == 1 and sort not in ("borrows", "lends")),
            lines=random.randrange(5, 30),
            exit_code=random.randrange(1, 100),
            **fields,
        )
        for sort, (count, fields) in MIX.items()
        for number in range(count * SCALE)
    }
    turns = {}
    for (sort, number), order in orders.items():
        turn = random.random() if number or sort != "outlasts" else 0
        if sort == "queues":
            turn = (number // MIX[sort][0] + 0.2) / SCALE
        elif sort == "trial":
            order.name, order.instances = f"trial-{number // TRIALS}-{number % TRIALS + 1}", 1
            turn = turns.get(f"trial-{number // TRIALS}-1", turn)
        elif sort == "follows":
            order.after = f"follows-{number - 1}" if number % 2 else f"recovers-{number // 2}"
            turn = max(turn, turns[order.after])
        elif sort == "lends":
            turn = turns[f"borrows-{number}"]
        turns[order.name] = turn
    return sorted(orders.values(), key=lambda order: turns[order.name])


class Entry(NamedTuple):
    event: str
    job: str
    attempt: int
    rank: int
    lines: int


class Journal:
    """Every start and end of a program, in the order in which they happened."""

    def __init__(self, folder):
        self._path = folder / "journal"
        self._path.touch()
        self._path.chmod(0o666)

    def entries(self):
        rows = (line.split() for line in self._path.read_text().split("\n")[:-1])
        return [Entry(event, job, *map(int, numbers)) for event, job, *numbers in rows]

    def started(self):
        return {entry.job for entry in self.entries()}

    def moments(self):
        """The instances that ran after each entry, as (job, attempt, rank)."""
        running = frozenset()
        for entry in self.entries():
            running = running | {entry[1:4]} if entry.event == "start" else running - {entry[1:4]}
            yield running

    def running(self):
        return [frozenset(), *self.moments()][-1]

    def announce_calm(self):
        self._path.with_name("calm").touch()
