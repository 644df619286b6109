"""The data folder is a small file system that really fills, under jobs in a cluster and on the local pool."""

import subprocess
from contextlib import closing, contextmanager, suppress

import httpx
import pytest

from jobs.logs.shrinking import NOTE as SHRUNK
from jobs.watcher.collector.splitter import GAP_NOTE
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import Run, task

NOTE = GAP_NOTE.decode()
BANNER = "Logs cannot be stored"
# While the disk is full, it prints more than a file's last block can take, and less than a pipe.
PROGRAM = """\
wait_for() { until [ -e "$SIGNS/$1" ]; do sleep 0.2; done; }
seq 1 10
wait_for full
seq 11 10000
touch "$SIGNS/$TRAINSHED_JOB_ID"
wait_for "$ENDS_AT"
seq 10001 10010
exit "$CODE"
"""
WHOLE = "".join(f"{n + 1}\n" for n in range(10_010))


@contextmanager
def on_a_small_disk(console, size):
    console.data_dir.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", console.data_dir], check=True
    )
    try:
        with closing(console):
            yield console.start()
    finally:
        subprocess.run(["umount", "--lazy", console.data_dir], check=True)


@pytest.fixture
def console(cluster_a, tmp_path, postgres):
    variables = {"DATABASE_URL": postgres.url, "TRAINSHED_METRICS_TOKEN": "token"}
    with on_a_small_disk(Console(tmp_path, variables, migrated=False), "16m") as console:
        yield console


@pytest.fixture
def pool(cluster_a, node_disk, console):
    with registered_pool(console, cluster_a) as name:
        console.post(f"pools/{name}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
        yield name


def fill(path):
    with suppress(OSError), path.open("wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_a_full_disk_fails_no_job_and_loses_no_line_unmarked(console, pool, cluster_a, node_disk):
    def start(where, ends_at, code=0):
        mounts = [] if where == "local" else [{"storage": "disk", "path": "/signs"}]
        variables = {"SIGNS": "/signs" if mounts else str(signs), "ENDS_AT": ends_at, "CODE": str(code)}
        return Run(console, task(where, PROGRAM, mounts=mounts), env=variables)

    def banner():
        with closing(console.session()) as pages:
            return pages.get("/health-banner/").text

    signs, filler = node_disk.path, console.data_dir / "filler"
    brief = {(where, code): start(where, "full", code) for where in (pool, "local") for code in (0, 7)}
    lasting = {where: start(where, "room") for where in (pool, "local")}
    for run in (*brief.values(), *lasting.values()):
        run.prints("10\n")
    assert BANNER not in banner()

    fill(filler)
    (signs / "full").touch()
    late = {where: start(where, "room") for where in (pool, "local")}
    late["local"].says("No space left on device")
    eventually(lambda: all((signs / run.id).exists() for run in (*lasting.values(), late[pool])), timeout=240)
    eventually(lambda: BANNER in banner(), interval=1)
    metrics = httpx.get(f"{console.url}/metrics", headers={"Authorization": "Bearer token"}, trust_env=False)
    assert "trainshed_logs_stalled 1" in metrics.text
    assert "No space left on device" in console.output

    for (_where, code), run in brief.items():
        run.wait("failed" if code else "succeeded")
    unfinished = console.api.get(f"jobs/{brief[pool, 0].id}/logs/", params={"cursor": "1.0", "wait": 3})
    assert unfinished.headers["Log-Complete"] == "false"

    filler.unlink()
    (signs / "room").touch()
    for run in (*lasting.values(), *late.values()):
        assert run.released()["state"] == "succeeded"
    for (_where, code), run in brief.items():
        assert run.released()["instances"][0]["exit_code"] == code
        assert not cluster_a.leftovers(run.id)
    for run in (*lasting.values(), *late.values(), brief[pool, 0], brief[pool, 7]):
        assert run.logs() == WHOLE
    for code in (0, 7):  # These were killed if their grace time ended before there was room.
        log = brief["local", code].logs()
        assert log == WHOLE or (log.endswith(NOTE) and WHOLE.startswith(log.removesuffix(NOTE).rstrip()))
    eventually(lambda: BANNER not in banner(), interval=1)


@pytest.mark.slow
def test_a_sqlite_console_works_on_while_a_job_prints_more_than_its_disk_holds(tmp_path):
    with on_a_small_disk(Console(tmp_path, {"DATABASE_URL": ""}, migrated=False), "300m") as console:
        command = (
            f"for n in $(seq 50); do yes {'x' * 999} | head -n 10000; sleep 0.3; done; sleep 5; echo end"
        )
        flood = Run(console, task("local", command))
        assert flood.released()["state"] == "succeeded"
        assert Run(console, task("local", "echo hello")).logs() == "hello\n"

        log = flood.logs()
        assert SHRUNK.decode() in log and log.endswith("end\n")
        assert "database or disk is full" not in console.output
        with closing(console.session()) as pages:
            assert "disk was nearly full" in pages.get("/health-banner/").text
