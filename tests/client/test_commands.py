import json
import os
import secrets
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.harness.console import ROOT, TRAINSHED


def spec(command, name="from the CLI", **task):
    task = {"pool": "local", "command": command, **task}
    return json.dumps({"name": name, "kind": "single", "workspace": "default", "tasks": [task]})


def test_login_checks_the_token_and_keeps_it_private(cli, console, tmp_path):
    saved = tmp_path / "config/trainshed/login.json"
    assert "trainshed login" in cli("list", exits=2).stderr
    assert "refused the token" in cli("login", console.url, "--token=tsh_wrong", exits=2).stderr
    assert not saved.exists()

    assert "as admin" in cli("login", f" {console.url}/jobs/ ", input=f"{console.token}\r\n").stdout
    assert saved.stat().st_mode & 0o777 == 0o600
    assert "local" in [pool["name"] for pool in json.loads(cli("pools", "--json").stdout)]
    assert ["local", "ready"] in [line.split()[:2] for line in cli("pools").stdout.splitlines()]
    cli("logout")
    cli("pools", exits=2)


def test_a_kept_token_is_not_sent_to_another_console(cli, console, monkeypatch):
    cli("login", console.url, f"--token={console.token}")
    monkeypatch.setenv("TRAINSHED_URL", f"http://localhost:{console.port}")
    assert "Set TRAINSHED_TOKEN too" in cli("list", exits=2).stderr


def test_follow_prints_the_log_of_uploaded_code_and_exits_with_the_result(trainshed, tmp_path):
    (tmp_path / "code/my lib").mkdir(parents=True)
    (tmp_path / "code/my lib/run.sh").write_text("echo 你好; exit 7")
    (tmp_path / "job.yaml").write_text(spec("sh 'my lib/run.sh'", image="a:1"), encoding="utf-8-sig")
    result = trainshed("submit", "job.yaml", "--code=code", "--follow", exits=1)
    assert result.stdout == "你好\n"
    assert "Warning: tasks.0.image: The local pool ignores the image" in result.stderr
    assert "failed" in result.stderr.splitlines()[-1]


def test_the_same_key_makes_one_job_which_is_listed_shown_and_stopped(trainshed, console, eventually):
    name = f"图像 {secrets.token_hex(4)}"
    submit = ["submit", "-", f"--idempotency-key={name[3:]}"]
    job_id = trainshed(*submit, input=spec("seq 3; sleep 300", name)).stdout.strip()
    assert (
        json.loads(trainshed(*submit, "--json", input=spec("seq 3; sleep 300", name)).stdout)["id"] == job_id
    )

    console.wait(job_id, "running")
    [_, row] = trainshed("list", f"--name={name}", "--state=RUNNING").stdout.splitlines()
    assert row.split()[:5] == [job_id, "running", "single", "local", "admin"]
    assert name in trainshed("status", f"{console.url}/jobs/{job_id}/#log").stdout
    eventually(lambda: trainshed("logs", job_id, "--tail=2").stdout == "2\n3\n")

    assert trainshed("stop", job_id, "--wait").stdout == f"{job_id} stopped\n"
    *lines, last = map(json.loads, trainshed("logs", job_id, "-f", "--json", exits=3).stdout.splitlines())
    assert lines[:3] == [{"text": "1\n"}, {"text": "2\n"}, {"text": "3\n"}]
    assert last["job"]["state"] == "stopped"


def test_a_dry_run_shows_the_imported_job_and_creates_nothing(trainshed, console):
    name = secrets.token_hex(4)
    pod = f"""
        apiVersion: v1
        kind: Pod
        metadata: {{name: {name}}}
        spec: {{containers: [{{name: main, image: "python:3", command: [echo, hi]}}]}}
    """
    arguments = ["submit", "-", "--pool=local", "--workspace=default", "--dry-run", "--json"]
    [task] = json.loads(trainshed(*arguments, input=pod).stdout)["spec"]["tasks"]
    assert (task["pool"], task["command"]) == ("local", "echo hi")
    assert console.api.get("jobs/", params={"name": name}).json()["results"] == []


def test_a_dry_run_checks_the_code_folder_too(trainshed, tmp_path):
    arguments = ["submit", "-", "--dry-run", "--code", str(tmp_path)]
    (tmp_path / "run.sh").write_bytes(b"true\r\n")
    assert "CRLF" in trainshed(*arguments, input=spec("sh run.sh"), exits=2).stderr
    (tmp_path / "run.sh").write_bytes(b"true\n")
    assert "passes its checks" in trainshed(*arguments, input=spec("sh run.sh")).stderr


@pytest.mark.slow
def test_an_sbatch_script_runs_as_it_is_given_a_pool_and_an_image(trainshed, pool_a):
    script = "#!/bin/bash\r\n#SBATCH -J old -p h100 --mem=1G\r\nsrun echo in $SLURM_JOB_NAME\r\nexit 7\r\n"
    place = [f"--pool={pool_a}", "--workspace=default", "--image=lab/busybox:1"]
    result = trainshed("submit", "-", *place, "--follow", input=script.encode(), exits=1)
    assert result.stdout == "in old\n"
    assert "--partition=h100" in result.stderr
    assert "exit code 7" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        (["submit", "-"], spec("true", instances=0), "instances"),
        (["submit", "-", "--dry-run"], spec("true", flavor="none-such"), "none-such"),
        (["submit", "-"], b"name: x\n# \xd6\xd0\n", "line 2"),
        (["submit", "-"], b" " * 3_000_000, "larger than 2 MB"),
        (["status", "aaaaaaaaaa"], None, "does not exist"),
        (["logs", "../users"], None, "No job is called"),
    ],
    ids=["bad field", "failed check", "not UTF-8", "too large", "no such job", "not an ID"],
)
def test_a_refusal_names_its_cause_in_text_and_json(trainshed, arguments, content, cause):
    result = trainshed(*arguments, "--json", input=content, exits=2)
    assert cause in result.stderr
    assert cause in str(json.loads(result.stdout)["errors"])


def test_following_survives_a_cut_and_ctrl_c_leaves_the_job_running(console, tcp_proxy, tmp_path):
    command = f"echo one; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo two; sleep 300"
    job_id = console.submit(json.loads(spec(command)))
    proxy = tcp_proxy("127.0.0.1", urlsplit(console.url).port)
    env = os.environ | {"TRAINSHED_URL": f"127.0.0.1:{proxy.port}", "TRAINSHED_TOKEN": console.token}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*TRAINSHED, "logs", "-f", job_id], env=env, cwd=ROOT, **pipes) as follower:
        try:
            assert follower.stdout.readline() == "one\n"
            proxy.cut()
            (tmp_path / "go").touch()
            assert any("Still trying" in line for line in follower.stderr)
            proxy.restore()
            assert follower.stdout.readline() == "two\n"
            follower.send_signal(signal.SIGINT)
            assert follower.wait() == 130
        finally:
            follower.kill()
    console.wait(job_id, "running")
    console.post(f"jobs/{job_id}/stop/")


def test_the_client_commands_load_no_django(trainshed):
    argv = [sys.executable, "-X", "importtime", *TRAINSHED[1:], "list"]
    imports = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=True).stderr
    assert "portal.cli" in imports
    assert "django" not in imports
    assert "celery" not in imports


def test_curves_lists_them_and_prints_the_points_of_one(trainshed, console):
    job_id = console.submit(json.loads(spec("seq -f 'step=%.0f loss=2' 3000")))
    console.final_logs(job_id)

    assert trainshed("curves", job_id).stdout.split() == ["NAME", "AXIS", "LAST", "loss", "step", "2.0"]
    rows = trainshed("curves", job_id, "loss", "--start=7", "--stop=9").stdout.splitlines()
    assert [row.split()[3:] for row in rows[1:]] == [["7", "2.0"], ["8", "2.0"], ["9", "2.0"]]
    assert "no curve" in trainshed("curves", job_id, "acc", exits=2).stderr
