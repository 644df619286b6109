"""A job that prints nothing is hung only if it writes no file either."""

from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.logs.store import Writer, attempt_dir
from pools.kube import KubeClient, Unreachable
from tests.jobs.lifecycle.runs import Run, task
from tests.jobs.logs.helpers import put

LIMIT = {"seconds": 3, "restart": True}
NINE_SECONDS = "for step in `seq 18`; do {}; sleep 0.5; done"
PROGRESS = {
    "output": NINE_SECONDS.format('echo $step >"$OUTPUT_DIR/step"'),
    "working directory": NINE_SECONDS.format("echo $step >>steps"),
    "elsewhere": "disk=/var/tmp; [ -w $disk ] || disk=/tmp; "
    + NINE_SECONDS.format("echo $step >$disk/$TRAINSHED_JOB_ID-$step")
    + "; rm $disk/$TRAINSHED_JOB_ID-*",
}
HANGS = {
    "spins": "while :; do :; done",
    "sleeps": 'echo 1 >"$OUTPUT_DIR/step"; sleep 600',
    "polls": 'while :; do echo ping | cat >/dev/null; ls "$OUTPUT_DIR" >/dev/null; sleep 0.05; done',
    "spinner": r"while :; do printf '\r\033[2K⠋ Training 3/9 0:00:%02d' $((n += 1)); sleep 0.3; done",
}


def start(console, pool, **fields):
    return {
        name: Run(
            console, task(pool, command, **fields), silence=LIMIT if name in PROGRESS else {"seconds": 3}
        )
        for name, command in (PROGRESS | HANGS).items()
    }


def assert_only_the_hangs_are_reported(runs):
    for name in HANGS:
        runs[name].says("The job is hung")
        runs[name].ask("stop")
    for name in PROGRESS:
        job = runs[name].wait()
        assert (name, job["state"], job["attempt"], runs[name].logs()) == (name, "succeeded", 1, "")


def test_files_count_as_progress_on_the_local_pool(console):
    assert_only_the_hangs_are_reported(start(console, "local"))


@pytest.mark.slow
def test_files_count_as_progress_in_a_pod(console, pool_a, node_disk, monkeypatch):
    monkeypatch.delitem(PROGRESS, "working directory")  # Without code it is /, which this user cannot write.
    console.post(f"pools/{pool_a}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    assert_only_the_hangs_are_reported(start(console, pool_a, output={"storage": "disk"}))


@pytest.fixture
def quiet(sim, gpu):
    job = sim.submit(silence={"seconds": 600})
    sim.run()
    return job


def is_hung(sim, job):
    return "hung" in sim.reason(job)


def test_the_limit_counts_from_the_last_written_file(sim, quiet):
    [pod] = sim.pods(quiet)
    for written in range(1, 5):
        sim.server.exec_output[pod["metadata"]["name"]] = f"written {written} 1\n"
        sim.run(590, every=10)
        assert not is_hung(sim, quiet)
    sim.run(160, every=10)
    assert is_hung(sim, quiet)

    sim.server.exec_output[pod["metadata"]["name"]] = "written 5 1\n"
    sim.run(150, every=10)
    assert not is_hung(sim, quiet)


def test_a_pod_that_does_not_answer_puts_the_hang_off_but_not_for_ever(sim, quiet, monkeypatch):
    def fail(*_arguments, **_options):
        raise Unreachable("timed out")

    monkeypatch.setattr(KubeClient, "run", fail)
    sim.run(600, every=30)
    assert not is_hung(sim, quiet)
    sim.run(300, every=30)
    assert is_hung(sim, quiet)


@pytest.mark.parametrize(
    ("frame", "hung"),
    [
        ("\r\x1b[2K{spinner} Epoch 1 ━╸ 3/9 0:{n:02}:00 • -:--:-- {n}.5it/s", True),
        ("\r\x1b[2K\x1b[1A\x1b[2K{spinner} Epoch 1 3/9\nValidation 1/2 0:{n:02}:00", True),
        ("\r\x1b[2K{spinner} Epoch 1 ━╸ {n}/99 0:00:00", False),
        ("\r\x1b[2Kstep {n}\n{spinner} Training\r\x1b[2K{spinner} Training", False),
        ("\r\x1b[2Ksaved\n{spinner} Training" + "\r\x1b[2K{spinner} Training" * 3, False),
        ("the same line\n", False),
    ],
)
def test_a_display_that_only_redraws_itself_is_no_output(sim, quiet, frame, hung):
    writer = Writer(attempt_dir(quiet.pk, 1))
    for n in range(30):
        now = (timezone.now() + timedelta(seconds=1)).timestamp()
        put(writer, frame.format(n=n, spinner="⠋⠙⠹"[n % 3]), time=int(now * 1e9))
        sim.run(30, every=30)

    assert is_hung(sim, quiet) == hung
