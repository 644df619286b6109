"""Runs the diagnosis' cases that need a kind's own pods. With RECORD=1, it keeps them as their recordings."""

import os
import shlex
from datetime import datetime

import pytest

from tests.frameworks.training import MARKS, summary_of
from tests.jobs.lifecycle.runs import Run
from tests.jobs.logs.diagnosis.corpus.record import cases, save

pytestmark = MARKS

CASES = {name: case for name, case in cases().items() if "kind" in case}


def record(name, run):
    (attempt,) = run.rows("attempts")
    began = datetime.fromisoformat(attempt["started_at"])

    def since(moment):
        return round((datetime.fromisoformat(moment) - began).total_seconds(), 3)

    instances = run.rows("instances")
    ends = [[each["exit_code"], since(each["finished_at"]), each["state"] == "stopped"] for each in instances]
    lines = [
        [since(moment), rank, text]
        for rank in range(len(instances))
        for moment, _, text in (
            line.partition(" ") for line in run.logs(rank=rank, timestamps=True).splitlines(keepends=True)
        )
    ]
    save(name, since(attempt["finished_at"]), ends, sorted(lines, key=lambda line: line[0]))


@pytest.mark.parametrize("name", CASES)
def test_a_failure_is_put_down_to_its_true_rank_and_cause(console, pool_a, image, name):
    case = CASES[name]
    task = {
        "pool": pool_a,
        "instances": case.get("instances", 1),
        "image": image(case["kind"]),
        "resources": {"cpu": "500m", "memory": "2Gi"},
        "command": f"cd && printf %s {shlex.quote(case.get('train', ''))} >train.py\npython3 train.py",
    }
    fields = {"kind": case["kind"], "stop_grace_seconds": 10} | case.get("job", {})
    run = Run(console, task | case.get("task", {}), **fields)
    run.wait("failed")
    run.released()
    if os.environ.get("RECORD"):
        record(name, run)

    found, (rank, cause, words) = summary_of(console, run.id), case["expect"]
    assert (found["instance"]["rank"], found["cause"]) == (rank, cause), found["sentence"]
    assert words in found["sentence"]
