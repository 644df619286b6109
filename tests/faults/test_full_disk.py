"""The data folder is a small file system that really fills, under jobs in a cluster and on the local pool."""

import re
import subprocess
from contextlib import closing, suppress

import httpx
import pytest

from jobs.logs.collector.splitter import GAP_NOTE
from tests.harness.cluster_fixtures import registered_pool
from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.lifecycle.runs import Run, task

NOTE = GAP_NOTE.decode()
BANNER = "Logs cannot be stored"
# While the disk is full, it prints more than a pipe or a file's last block can take.
PROGRAM = """\
wait_for() { until [ -e "$SIGNS/$1" ]; do sleep 0.2; done; }
seq 1 10
wait_for full
seq 11 20000
touch "$SIGNS/$TRAINSHED_JOB_ID"
wait_for "$ENDS_AT"
seq 20001 20010
exit "$CODE"
"""
WHOLE = "".join(f"{n + 1}\n" for n in range(20_010))
# An ended instance is kept for five minutes, in case its log can yet be stored.
LET_THE_WAIT_RUN_OUT = """
UPDATE jobs_attempt SET steps = jsonb_set(steps, ARRAY[%s, 'down'], '"2000-01-01T00:00:00+00:00"')
WHERE job_id = %s AND steps::text LIKE '%%"down"%%' RETURNING job_id
"""
WAKE = "UPDATE jobs_job SET kicked_at = now() - interval '1 minute' WHERE id = %s RETURNING id"


@pytest.fixture
def console(cluster_a, tmp_path, postgres):
    console = Console(tmp_path, {"DATABASE_URL": postgres.url, "TRAINSHED_METRICS_TOKEN": "token"})
    console.data_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs", console.data_dir], check=True)
    try:
        with closing(console):
            yield console.start()
    finally:
        subprocess.run(["umount", "--lazy", console.data_dir], check=True)


@pytest.fixture
def pool(cluster_a, node_disk, console):
    with registered_pool(console, cluster_a) as name:
        console.post(f"pools/{name}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
        yield name


def fill(path):
    with suppress(OSError), path.open("wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass


def only_lacks_what_is_marked(log):
    """A note may follow a torn line."""
    *earlier, last = log.split(NOTE)
    parts = [*(re.sub(r"\D+$", "", part) for part in earlier), last]
    return log.startswith("1\n2\n") and re.fullmatch(".*".join(map(re.escape, parts)), WHOLE, re.DOTALL)


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_a_full_disk_fails_no_job_and_loses_no_line_unmarked(console, pool, cluster_a, node_disk, postgres):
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

    for (where, _code), run in brief.items():
        eventually(lambda: postgres.rows(LET_THE_WAIT_RUN_OUT, where, run.id))  # noqa: B023
        postgres.rows(WAKE, run.id)
    for (_where, code), run in brief.items():
        job = run.released()
        assert (job["state"], job["instances"][0]["exit_code"]) == ("failed" if code else "succeeded", code)
        assert not cluster_a.leftovers(run.id)
    unfinished = console.api.get(f"jobs/{brief[pool, 0].id}/logs/", params={"cursor": "1.0", "wait": 3})
    assert unfinished.headers["Log-Complete"] == "false"

    filler.unlink()
    (signs / "room").touch()
    for run in (*lasting.values(), *late.values()):
        assert run.released()["state"] == "succeeded"
    for run in (*brief.values(), *lasting.values(), *late.values()):
        assert only_lacks_what_is_marked(run.logs()), run.job["spec"]
    assert lasting[pool].logs() == late[pool].logs() == WHOLE
    assert NOTE in lasting["local"].logs() and lasting["local"].logs().endswith("\n20010\n")
    assert brief["local", 0].logs().endswith(NOTE)
    eventually(lambda: BANNER not in banner(), interval=1)
