import json

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from jobs.lifecycle.drivers.shells import READ_BYTES
from jobs.web.sockets.terminal import MAX_UNREAD_BYTES, MAX_UNSHOWN_BYTES
from tests.factories import PASSWORD
from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import instances_of, job
from tests.jobs.web.terminal import Terminal


def retained_job(console, pool, **task):
    spec = job("pytorch", pool, "echo kept >note; exit 3", task, retention={"seconds": 900})
    job_id = console.submit(spec)
    console.wait(job_id, "failed")
    return job_id


def make_member(console, name, role):
    console.post("users/", {"username": name, "password": PASSWORD})
    console.post("workspaces/default/members/", {"username": name, "role": role})
    return console.session(name, PASSWORD)


@pytest.fixture(scope="module")
def local_job(console):
    job_id = retained_job(console, "local", instances=1, image="")
    yield job_id
    console.api.post(f"jobs/{job_id}/release/")


def test_a_local_shell_is_a_real_terminal_in_the_jobs_folder_and_is_audited(console, local_job):
    with Terminal(console, local_job) as terminal:
        terminal.resize(101, 37)
        assert terminal.answer("$(cat note) $(stty size) $NODE_RANK 图") == "kept 37 101 0 图"
        assert terminal.answer("${TRAINSHED_DATA_DIR:-none of the console}") == "none of the console"
        terminal.type("sh -c 'echo $((6 * 7)); exec sleep 600'\n")
        while b"42\r\n" not in terminal.output:
            terminal.receive()
        terminal.type("\x03")
        assert terminal.answer("$?") == "130"
        terminal.type("exit 5\n")
        assert terminal.ending() == ("exited", "5")
    entries = console.api.get("audit/").json()["results"]
    entry = next(each for each in entries if each["action"] == "job.enter")
    assert local_job in entry["target"]
    assert "master-0" in entry["detail"]


def test_output_waits_for_the_browser_and_leaving_ends_the_shell(console, local_job):
    with Terminal(console, local_job) as terminal:
        shell = int(terminal.answer("$$"))
        terminal.output = b""
        terminal.type("yes\n")
        while len(terminal.output) < MAX_UNSHOWN_BYTES - READ_BYTES:
            terminal.receive(confirm=False)
        with pytest.raises(TimeoutError):
            while len(terminal.output) <= MAX_UNSHOWN_BYTES + READ_BYTES:
                terminal.receive(timeout=0.5, confirm=False)
        terminal.socket.send(json.dumps({"shown": len(terminal.output)}))
        terminal.receive()
    eventually(lambda: not psutil.pid_exists(shell))


def test_too_much_unread_input_or_a_bad_frame_closes_the_shell(console, local_job):
    with Terminal(console, local_job) as terminal:
        terminal.type("stty raw -echo; echo $((6 * 7)); exec sleep 600\n")
        while b"42\n" not in terminal.output:
            terminal.receive()
        for _ in range(3):
            terminal.type("x" * (MAX_UNREAD_BYTES // 2))
        assert terminal.ending() == ("overflow", "")
    with Terminal(console, local_job) as terminal, pytest.raises(ConnectionClosed, match="4400"):
        terminal.resize(0, -1)
        terminal.ending()


def test_only_site_admins_enter_a_local_job_and_only_from_this_site(console, local_job):
    workspace_admin = make_member(console, "local-terminal-admin", "admin")
    assert workspace_admin.get(f"/jobs/{local_job}/terminal/0/").status_code == 403
    assert "Enter container" not in workspace_admin.get(f"/jobs/{local_job}/").text
    for refused in ({"session": workspace_admin}, {"origin": "http://elsewhere.example"}):
        with pytest.raises(InvalidStatus, match="403"):
            Terminal(console, local_job, **refused)
    with Terminal(console, local_job, rank=9) as terminal:
        assert terminal.ending() == ("gone", "")


def test_a_pod_shell_is_for_the_owner_and_workspace_admins_and_ends_with_its_container(
    console, pool_a, cluster_a
):
    job_id = retained_job(
        console, pool_a, run_as_user=54321, command="[ $NODE_RANK = 1 ] && sleep 600; exit 3"
    )
    master, worker = instances_of(console, job_id)
    for role in ("viewer", "member"):
        with pytest.raises(InvalidStatus, match="403"):
            Terminal(console, job_id, session=make_member(console, f"terminal-{role}", role))

    admin = make_member(console, "terminal-admin", "admin")
    with Terminal(console, job_id, rank=1, session=admin) as terminal:
        terminal.resize(99, 33)
        address = cluster_a.get("pod", master["name"])["status"]["podIP"]
        assert terminal.answer("$(id -u) $MASTER_ADDR $(touch ~/x && echo home)") == f"54321 {address} home"
        eventually(lambda: terminal.answer("$(stty size)") == "33 99")
        shell = terminal.answer("$$")
        console.api.delete("workspaces/default/members/terminal-admin/").raise_for_status()
        with pytest.raises(ConnectionClosed, match="4403"):
            terminal.ending()
    eventually(lambda: shell not in cluster_a.kubectl("exec", worker["name"], "--", "ls", "/proc").split())

    with Terminal(console, job_id) as terminal:
        assert terminal.answer("$NODE_RANK") == "0"
        console.post(f"jobs/{job_id}/release/")
        assert terminal.ending()[0] in ("gone", "exited")
