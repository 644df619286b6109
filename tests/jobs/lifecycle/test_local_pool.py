"""Real processes, run by a real console. The jobs are submitted side by side."""

import os

import psutil
import pytest

from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import FOREVER, SAVES_ON_SIGTERM, Run, task

pytestmark = pytest.mark.database

ECC_ERROR = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
STARTS_A_SESSION = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)"


def on_rank_0(first, others):
    return f'if [ "$NODE_RANK" = 0 ]; then {first}; else {others}; fi'


@pytest.fixture(scope="module")
def runs(console):
    def run(command, instances=1, **fields):
        return Run(console, task("local", command, instances), **fields)

    at_once = {"limit": 1, "backoff_seconds": 0}
    kept = {"when": "on_failure", "seconds": 600}
    return {
        "pair": run("python3 -c \"print('rank $NODE_RANK of $NNODES at $MASTER_ADDR')\"", 2),
        "one fails": run(on_rank_0(FOREVER, "exit 3"), 3),
        "saves": run(SAVES_ON_SIGTERM),
        "deaf": run(f"trap '' TERM; {FOREVER}", stop_grace_seconds=1),
        "escapes": run(f'python3 -c "{STARTS_A_SESSION}"'),
        "leader": run(on_rank_0("true", FOREVER), 2, success_policy="leader"),
        "too long": run(FOREVER, time_limit_seconds=1),
        "retained": run(on_rank_0(FOREVER, "exit 4"), 2, retention=kept),
        "expires": run("true", retention={"when": "always", "seconds": 2}),
        "not retained": run("true", retention=kept),
        "bug": run("python3 -c 'import absent'", retries=at_once),
        "hardware": run(
            f'[ "$TRAINSHED_ATTEMPT" = 2 ] || {{ echo "{ECC_ERROR}"; exit 1; }}', retries=at_once
        ),
        "second try": run(
            'echo try $TRAINSHED_ATTEMPT; [ "$TRAINSHED_ATTEMPT" = 2 ]',
            retries=at_once | {"on_user_error": True},
        ),
        "never works": run("exit 5", retries=at_once | {"on_user_error": True}),
        "backs off": run("exit 5", retries={"limit": 1, "backoff_seconds": 600, "on_user_error": True}),
        "killed": run('[ "$TRAINSHED_ATTEMPT" = 2 ] || kill -KILL 0', retries=at_once),
        "hangs once": run(
            f'[ "$TRAINSHED_ATTEMPT" = 2 ] || {{ {FOREVER}; }}',
            retries=at_once,
            silence={"seconds": 2, "restart": True},
        ),
        "deleted": run("echo $$; exec sleep 600"),
    }


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_runs_to_its_end_and_its_logs_outlive_its_processes(runs, console):
    run = runs["pair"]
    job = run.released()
    assert job["state"] == "succeeded"
    assert [(each["role"], each["exit_code"]) for each in job["instances"]] == [("master", 0), ("worker", 0)]
    assert run.logs(rank=1) == "rank 1 of 2 at 127.0.0.1\n"
    assert job["created_at"] <= job["finished_at"] and job["started_at"]
    assert not list(console.data_dir.glob(f"instances/{run.id}*"))


def test_one_failure_fails_the_job_and_stops_the_rest(runs):
    job = runs["one fails"].released()
    assert job["state"] == "failed"
    assert "-worker-" in job["reason"] and "exit code 3" in job["reason"]
    assert job["instances"][0]["state"] == "stopped"


def test_a_stopped_program_has_time_to_save(runs):
    run = runs["saves"]
    run.prints("up")
    run.ask("stop")
    assert run.released()["state"] == "stopped"
    assert "saved" in run.logs() and "not reached" not in run.logs()
    entered = [each["state"] for each in run.timeline() if each["state"]]
    assert sorted(entered) == sorted(["queued", "starting", "running", "stopping", "stopped"])


def test_a_program_that_ignores_sigterm_is_killed_after_its_grace_time(runs):
    run = runs["deaf"]
    run.prints("up")
    run.ask("stop")
    job = run.released()
    assert (job["state"], job["instances"][0]["exit_code"]) == ("stopped", 137)


def test_a_child_in_a_session_of_its_own_ends_with_the_job(runs):
    run = runs["escapes"]
    assert run.released()["state"] == "succeeded"
    eventually(lambda: is_gone(int(run.logs())))


def test_the_leader_can_decide_success_for_all(runs):
    assert runs["leader"].released()["state"] == "succeeded"
    assert runs["leader"].states() == ["succeeded", "stopped"]


def test_a_job_fails_at_its_time_limit(runs):
    job = runs["too long"].released()
    assert (job["state"], job["reason"]) == ("failed", "The job reached its time limit of 1 s.")


def test_a_retained_job_shows_its_result_at_once_and_ends_when_released(runs):
    run = runs["retained"]
    assert "exit code 4" in run.wait("failed")["reason"]
    eventually(lambda: run.states() == ["stopped", "failed"])
    assert run.job["retained_until"] and all(each["alive"] for each in run.job["instances"])
    run.ask("release")
    job = run.released()
    assert job["state"] == "failed" and not job["retained_until"]
    assert [(each["alive"], each["exit_code"]) for each in job["instances"]] == [(False, 143), (False, 4)]


@pytest.mark.parametrize(("name", "kept"), [("expires", True), ("not retained", False)])
def test_retention_ends_by_itself_and_follows_the_result(runs, name, kept):
    assert runs[name].released()["state"] == "succeeded"
    assert any("are kept" in each["message"] for each in runs[name].timeline()) == kept


@pytest.mark.parametrize(
    ("name", "attempts"),
    [
        ("bug", ["failed"]),
        ("hardware", ["failed", "succeeded"]),
        ("second try", ["failed", "succeeded"]),
        ("never works", ["failed", "failed"]),
        ("killed", ["failed", "succeeded"]),
        ("hangs once", ["failed", "succeeded"]),
    ],
)
def test_faults_are_retried_up_to_the_limit_but_bugs_only_on_request(runs, name, attempts):
    assert runs[name].released()["state"] == attempts[-1]
    assert [
        each["state"] for each in sorted(runs[name].rows("attempts"), key=lambda row: row["number"])
    ] == attempts


def test_the_reason_names_the_cause_in_the_log_and_the_exit_code(runs):
    reason = runs["bug"].released()["reason"]
    assert "absent" in reason and reason.endswith("exit code 1.")


def test_each_attempt_keeps_its_own_instances_and_logs(runs):
    run = runs["second try"]
    run.released()
    assert [run.logs(attempt=number) for number in (1, 2)] == ["try 1\n", "try 2\n"]
    assert [run.rows("instances", attempt=number)[0]["exit_code"] for number in (1, 2)] == [1, 0]


def test_a_job_can_be_stopped_while_it_waits_to_try_again(runs):
    run = runs["backs off"]
    assert run.says("Attempt 2 will start after a pause of 600 s")["state"] == "queued"
    run.ask("stop")
    assert run.released()["state"] == "stopped"


def test_deleting_a_running_job_ends_it_and_removes_its_logs(runs, console):
    run = runs["deleted"]
    pid = int(eventually(lambda: console.logs(run.id)))
    assert console.api.delete(f"jobs/{run.id}/").is_success
    assert console.api.get(f"jobs/{run.id}/").status_code == 404
    eventually(lambda: is_gone(pid) and run.id not in str(list(os.walk(console.data_dir))))


def test_a_job_outlives_its_console_and_gets_its_own_cards_but_no_secrets(start_console, tmp_path):
    console = start_console(CUDA_VISIBLE_DEVICES="4,5,6", DATABASE_PASSWORD="hunter2")
    go = tmp_path / "go"
    script = f"""
        echo "$CUDA_VISIBLE_DEVICES/$DATABASE_PASSWORD"
        until [ -e {go} ]; do sleep 0.1; done
        seq 3; touch {go}.done
    """
    ends_meanwhile = Run(console, task("local", script, resources={"accelerators": 2}))
    ends_meanwhile.prints("4,5/")
    goes_on = Run(
        console, task("local", f'echo "$CUDA_VISIBLE_DEVICES"; {FOREVER}', resources={"accelerators": 1})
    )
    goes_on.prints("up")
    waits = Run(console, task("local", "true", resources={"accelerators": 2}))
    assert waits.says("free GPU")["state"] == "queued"

    console.stop()
    go.touch()
    eventually(go.with_suffix(".done").exists)
    console.start()

    assert ends_meanwhile.released()["state"] == "succeeded"
    assert ends_meanwhile.logs() == "4,5/\n1\n2\n3\n"
    waits.wait("succeeded")
    assert goes_on.job["state"] == "running"

    # The stop's message is lost with Redis, and nobody is there to take it.
    worker = console.freeze("worker")
    goes_on.ask("stop")
    for part in (console.part("redis"), console.part("watcher"), worker):
        part.kill()
    assert goes_on.released()["state"] == "stopped"
    assert goes_on.logs() == "6\nup\n"


def test_a_job_that_leaves_a_very_deep_or_locked_tree_is_released(console):
    deep = "import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')"
    run = Run(console, task("local", f'mkdir -p locked/in && chmod 0 locked && python3 -c "{deep}"'))
    assert run.released()["state"] == "succeeded"
    assert not list((console.data_dir / "instances").glob(f"{run.id}-*"))
