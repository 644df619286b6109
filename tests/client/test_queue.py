import json

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, Run, task


def test_the_queue_shows_an_estimate_and_a_requeued_job_waits_behind_it(trainshed, console):
    grant, one_core = "pools/local/grants/default/", task("local", FOREVER, resources={"cpu": "1"})
    console.api.patch(grant, json={"cpu_quota": "1"}).raise_for_status()
    try:
        first = Run(console, one_core, name="unlike earlier jobs", time_limit_seconds=3600)
        first.prints("up")
        second = Run(console, one_core)
        eventually(lambda: second.job["estimated_start"])
        row = trainshed("queue", " Local").stdout.splitlines()[-1].split()
        assert (row[:3], "by" in row) == (["1", second.id, "admin"], True)
        assert "Starts" in trainshed("status", second.id).stdout

        trainshed("requeue", first.id, "--reason", "Later, please")
        second.wait("running")
        first.says("CPU quota")
        assert json.loads(trainshed("queue", "local", "--json").stdout)["waiting"][0]["job"]["id"] == first.id
        for run in (first, second):
            trainshed("stop", run.id, "--wait", "--reason", "Done")
            assert run.released()["reason"] == "Stopped by admin: Done"
    finally:
        console.api.patch(grant, json={"cpu_quota": "0"})
