"""Event files in a job's output, from their bytes to its curves."""

import json
import math
import os
import shutil
import time
from pathlib import Path

import pytest

from jobs.files.output import local_outputs
from jobs.lifecycle.scalars import ScalarReader
from jobs.logs.curves.event_files import MAX_RECORD_BYTES
from jobs.logs.curves.series import MAX_POINTS
from jobs.models import Phase
from jobs.planning import make_plan
from jobs.submission import actions
from jobs.submission.resolve import last_or_next_resolved
from pools.bootstrap import ensure_local_pool
from tests.factories import make_admin, make_workspace
from tests.jobs.logs.curves.event_writer import events, record
from tests.jobs.logs.curves.helpers import curves, points, recorded
from tests.jobs.logs.helpers import put, writer_of

RECORDED = Path(__file__).parent / "recorded/events"


@pytest.fixture
def submit(db, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    make_workspace()
    ensure_local_pool()
    admin, spec = make_admin(), {"name": "j", "kind": "single", "tasks": [{"pool": "local", "command": ":"}]}
    return lambda **fields: actions.submit(admin, spec | fields)


@pytest.fixture
def job(submit):
    return submit()


def append(job, content, name="events.out.tfevents.1"):
    (path := local_outputs() / job.pk / name).parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content)
    return path


def read(job):
    reader = ScalarReader(job.latest_attempt, make_plan(last_or_next_resolved(job)), wait=None)
    while not reader.catch_up():
        pass
    reader.save(final=True)
    return curves(job)


def take_recording(job, writer):
    shutil.copytree(RECORDED / writer, local_outputs() / job.pk, copy_function=shutil.copyfile)


@pytest.mark.parametrize(
    ("writer", "names"),
    [
        ("torch", {"loss/train", "accuracy", "accuracy (accuracy_top5)", "precise", "as_tensor"}),
        ("tensorboardx", {"loss/train", "accuracy", "accuracy (top5)"}),
        ("lightning", {"train_loss", "val_loss", "epoch"}),
        ("trainer", {"loss", "eval_loss", "learning_rate", "grad_norm"}),
        ("keras", {"epoch_loss", "validation_epoch_loss"}),
    ],
)
def test_a_real_writers_scalars_are_those_that_tensorboard_reads(job, writer, names):
    take_recording(job, writer)
    found = read(job)
    assert names <= found.keys()
    assert {(each["axis"], each["source"]) for each in found.values()} == {("step", "events")}
    reference = json.loads((RECORDED / f"{writer}.json").read_text())
    expected = sorted((tag, list(dict(pairs).items())) for tag, pairs in reference if tag != "hp_metric")
    drawn = sorted((each["tag"], points(each)) for each in found.values())
    assert drawn == [(tag, [(x, pytest.approx(y, rel=1e-6)) for x, y in pairs]) for tag, pairs in expected]


def test_events_win_over_the_log_and_the_logs_other_curves_stay(job):
    put(writer_of(job), recorded("trainer-first") + b"step=1 accuracy=0.5\n")
    assert curves(job)["loss"]["source"] == "log"
    take_recording(job, "trainer")
    found = read(job)
    assert (found["loss"]["series"][0]["x"], len(found["loss"]["series"])) == ([5, 10, 15, 20], 1)
    assert [name for name, each in found.items() if each["source"] == "log"] == ["accuracy"]
    assert list(curves(job, name="eval/loss")) == list(curves(job, name="eval_loss")) == ["eval_loss"]
    assert curves(job, name="loss", start=10, stop=15)["loss"]["series"][0]["x"] == [10, 15]


def test_a_file_is_followed_however_its_writes_are_cut(job):
    content = events([(1, 0.3), (2, 0.2), (300, 0.1)])
    for start in range(0, len(content), 11):
        append(job, content[start : start + 11])
        found = read(job)
    assert points(found["loss"]) == [(1, 0.3), (2, 0.2), (300, 0.1)]


def test_damage_and_huge_records_cost_only_themselves(job):
    flipped = bytearray(events([(2, 2)]))
    flipped[-6] ^= 1
    between = [
        flipped,
        b"\0" * 5000,
        b"noise\xff" * 99,
        record(b"\xff" * 9),
        record(bytes(3 * MAX_RECORD_BYTES)),
    ]
    append(job, b"".join(events([(10 * n, n)]) + each for n, each in enumerate(between)) + events([(99, 9)]))
    append(job, b"no events at all" * 100_000, "notes on tfevents.txt")
    assert points(read(job)["loss"]) == [(0, 0), (10, 1), (20, 2), (30, 3), (40, 4), (99, 9)]


def test_a_value_that_is_no_number_shows_as_the_last_and_is_not_drawn(job):
    append(job, events([(1, 1), (2, math.inf), (3, math.nan)]))
    loss = read(job)["loss"]
    assert (points(loss), loss["last"]) == ([(1, 1)], "nan")


def test_a_long_run_is_thinned_and_keeps_its_spike(job):
    append(job, events((step, 50 if step == 12_345 else 1) for step in range(40_000)))
    loss = read(job)["loss"]
    assert len(points(loss)) <= MAX_POINTS
    assert {(0, 1), (12_345, 50), (39_999, 1)} <= set(points(loss))
    assert loss["notes"] == ["thinned"]


def test_of_ranks_that_write_at_once_one_is_followed_and_a_restart_replaces_its_steps(job):
    append(job, events([(1, 1)], at=10) + events([(2, 1), (3, 1)], at=12), "tfevents.1.rank0")
    append(job, events([(1, 2)], at=11) + events([(2, 2), (3, 2)], at=13), "tfevents.1.rank1")
    assert points(read(job)["loss"]) == [(1, 1), (2, 1), (3, 1)]
    append(job, events([(2, 3)], at=20), "tfevents.2.rank0")
    assert points(read(job)["loss"]) == [(1, 1), (2, 3)]


@pytest.mark.parametrize(
    ("steps", "axis", "expected"),
    [
        ([1, 2, 1, 2], "", [(1, 4), (2, 3), (3, 2), (4, 1)]),
        ([0, 0, 0, 0], "", [(1, 4), (2, 3), (3, 2), (4, 1)]),
        ([0, 0, 5, 5], "step", [(0, 3), (5, 1)]),
    ],
)
def test_values_without_usable_steps_are_counted(job, steps, axis, expected):
    append(job, events(zip(steps, [4, 3, 2, 1], strict=True)))
    loss = read(job)["loss"]
    assert (loss["axis"], points(loss)) == (axis, expected)


def test_hundreds_of_tags_leave_room_for_a_loss_and_for_those_that_the_job_lists(submit):
    job = submit(curves=["layer 250"])
    append(job, b"".join(events([(1, 1)], f"layer {n}") for n in range(300)) + events([(1, 1)], "val/loss"))
    found = read(job)
    assert ({"layer_250", "val_loss"} <= found.keys(), len(found)) == (True, 66)


def test_a_continued_job_gets_only_what_it_adds(job, submit):
    append(job, events([(1, 1), (2, 1)]))
    read(job)
    job.attempts.update(phase=Phase.RELEASED)
    copied = append(job, events([(1, 7)], "older"), "copied/tfevents.0")
    os.utime(copied, (0, time.time() - 3600))
    continued = submit(continues=job.pk)
    append(job, events([(3, 2)]))
    found = read(continued)
    assert list(found) == ["loss"]
    assert [(each["job"], each["x"]) for each in found["loss"]["series"]] == [
        (job.pk, [1, 2]),
        (continued.pk, [3]),
    ]


def test_a_local_job_shows_them_while_it_runs_and_all_of_them_when_it_has_ended(
    console, tmp_path, eventually
):
    def steps():
        found = console.api.get(f"jobs/{job_id}/curves/").json()["curves"]
        return [each["series"][0]["x"] for each in found]

    (tmp_path / "first").write_bytes(events([(10, 1)]))
    write = f'cat {tmp_path}/%s >>"$OUTPUT_DIR/tfevents"'
    command = f"{write % 'first'}; until [ -s {tmp_path}/last ]; do sleep 0.1; done; {write % 'last'}"
    job_id = console.submit(
        {"name": "events", "kind": "single", "tasks": [{"pool": "local", "command": command}]}
    )
    eventually(lambda: steps() == [[10]])
    (tmp_path / "last").write_bytes(events([(20, 1)]))
    console.wait(job_id, "succeeded")
    assert steps() == [[10, 20]]
