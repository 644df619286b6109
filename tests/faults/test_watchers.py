"""A console with a second watcher, and with a disk that can be made slow."""

import json
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from jobs.watcher.shards import SHARDS, shard_of
from tests.harness.console import Console
from tests.harness.waiting import eventually

COUNTS = "n=0; until [ -e {folder}/enough ]; do n=$((n+1)); echo $n; sleep 0.05; done; echo last $n"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with closing(Console(folder, {"SLOW_DISK": str(folder), "TRAINSHED_METRICS_TOKEN": "m"})) as console:
        console.env["PYTHONPATH"] += f":{Path(__file__).with_name('slow_disk')}"
        yield console.start()


def submit(console, command):
    return console.submit({"name": "n", "kind": "single", "tasks": [{"pool": "local", "command": command}]})


def shard_counts(console):
    text = httpx.get(f"{console.url}/metrics", headers={"Authorization": "Bearer m"}, trust_env=False).text
    return sorted(float(row.split()[-1]) for row in text.splitlines() if row.startswith("trainshed_watcher_"))


def all_grow(console, job_ids):
    for job_id, before in {job_id: len(console.logs(job_id)) for job_id in job_ids}.items():
        eventually(lambda: len(console.logs(job_id)) > before + 10)  # noqa: B023


def test_freezing_or_killing_one_of_two_watchers_loses_and_doubles_no_line(console, tmp_path):
    first_half, job_ids = set(sorted(SHARDS)[:32]), []
    while len({shard_of(each) in first_half for each in job_ids}) < 2:  # So that each watcher has a job.
        job_ids.append(submit(console, COUNTS.format(folder=tmp_path)))
    with subprocess.Popen([*console.program, "serve", "watcher"], env=console.env) as second:
        try:
            eventually(lambda: shard_counts(console) == [32, 32])
            all_grow(console, job_ids)

            first = console.freeze("watcher")
            eventually(lambda: shard_counts(console) == [64])
            all_grow(console, job_ids)
            first.resume()
            eventually(lambda: shard_counts(console) == [32, 32])
            all_grow(console, job_ids)
        finally:
            second.send_signal(signal.SIGKILL)
    (tmp_path / "enough").touch()

    for job_id in job_ids:
        *numbers, last = console.final_logs(job_id).splitlines()
        assert numbers == [str(n + 1) for n in range(int(last.removeprefix("last ")))]
        assert console.wait(job_id)["state"] == "succeeded"
    assert "Traceback" not in console.output


def test_no_event_loop_waits_for_the_disk(console, tmp_path):
    job_id = submit(console, COUNTS.format(folder=tmp_path))
    eventually(lambda: console.logs(job_id))
    with closing(console.session()) as pages:
        cookie = "; ".join(f"{name}={value}" for name, value in pages.cookies.items())
        address = f"ws://127.0.0.1:{console.port}/ws/jobs/{job_id}/logs/"
        with connect(
            address, origin=console.url, additional_headers={"Cookie": cookie}, proxy=None
        ) as viewer:
            (console.folder / "on").touch()
            viewer.send("1")
            assert json.loads(viewer.recv(120))["lines"][0]["text"] == "1\n"
            (tmp_path / "enough").touch()
            assert pages.get(f"/jobs/{job_id}/").is_success
            eventually(lambda: console.job(job_id)["instances"][0]["state"] == "succeeded")
            (console.folder / "on").unlink()

    assert "last" in console.final_logs(job_id)
    report = console.folder / "on-loop"
    assert not report.exists(), report.read_text()[:5000]
