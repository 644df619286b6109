"""Pages, WebSockets, raw connections and commands, on the local pool and in a pod."""

import json
import random
import re
import socket

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.factories import PASSWORD
from tests.harness.waiting import TIMEOUT, eventually
from tests.jobs.planning.kinds.runs import SIZE
from tests.jobs.ports.clients import Tab, execute, forward, member, serving, token_socket
from tests.jobs.web.terminal import Terminal

NOISE = random.Random(0).randbytes(3_000_000)


def test_requests_and_websockets_pass_unchanged_but_for_the_consoles_cookies(console, job):
    tab = Tab(console, job.id).enter()
    assert tab.host == f"web-0-{job.id}.localhost:{console.port}"
    path = "/api/v1/a%2Fb//%E5%9B%BE?x=%20&x=+"
    seen = tab.get(path, cookie=f"trainshed_session=secret; {tab.cookie}; own=1").json()
    assert (seen["path"], seen["headers"]["host"], seen["headers"]["cookie"]) == (path, tab.host, "own=1")
    assert tab.get("/cookies").headers.get_list("set-cookie") == ["own=1"]
    assert httpx.post(**tab.options("/"), content=NOISE).content == NOISE
    with pytest.raises(httpx.RemoteProtocolError):
        tab.get("/half")
    with tab.socket() as connection:
        for message in ("图", NOISE[:200_000], NOISE[:1_500_000]):
            connection.send(message)
            assert connection.recv(TIMEOUT) == message


def test_the_browser_gets_the_close_code_of_a_program_that_hangs_up_at_once(console, job):
    tab = Tab(console, job.id).enter()
    for _ in range(10):  # The console may or may not be in time to answer the program.
        with tab.socket(path="/leave") as connection, pytest.raises(ConnectionClosed) as end:
            connection.recv(TIMEOUT)
        assert (end.value.rcvd.code, end.value.rcvd.reason) == (4321, "bye")


def test_a_token_forwards_a_port_and_hears_why_not(console, job):
    request = b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(NOISE)
    reply, end = forward(console, job.id, job.web, request + NOISE)
    assert reply.partition(b"\r\n\r\n")[2] == NOISE
    assert end == {"event": "closed", "detail": ""}
    nobody = f"No program of this instance listens on port {job.mute}."
    assert forward(console, job.id, job.mute, b"x") == (b"", {"event": "failed", "detail": nobody})
    state = console.api.get(f"jobs/{job.id}/ports/mute/").json()
    assert (state["ready"], state["pending"], state["problem"]) == (False, True, nobody)


def test_a_command_has_two_outputs_an_input_that_ends_and_an_exit_code(console, job):
    script = 'cat; printf "[%s]" "$@" "$KUBERNETES_POD_NAME" >&2; exit 7'
    event, code, out, err = execute(console, job.id, "sh", "-c", script, "sh", "", "$HOME 图", stdin=NOISE)
    assert (event, code, out == NOISE) == ("exited", "7", True)
    assert err.decode().startswith("[][$HOME 图][")
    assert job.id in err.decode()
    assert execute(console, job.id, "cat") == ("exited", "0", b"", b"")
    leaves_input = execute(console, job.id, "sh", "-c", "head -c3; exit 2", stdin=NOISE)
    assert leaves_input == ("exited", "2", NOISE[:3], b"")
    assert execute(console, job.id, stdin=b"kill -KILL $$\n")[:2] == ("exited", "137")
    assert execute(console, job.id, "no-such-program")[:2] == ("exited", "127")
    assert execute(console, job.id, "tty", tty=True)[2].startswith(b"/dev/")


def test_a_slow_reader_gets_the_end_of_the_output(console, pod_job):
    event, code, out, _err = execute(console, pod_job.id, "head", "-c2000000", "/dev/zero", pause=0.01)
    assert (event, code, len(out)) == ("exited", "0", 2_000_000)


def test_leaving_hangs_up_a_command_and_its_children(console, job):
    with token_socket(console, f"{job.id}/exec/0") as connection:
        connection.send(json.dumps({"command": ["sh", "-c", "sleep 600 & echo $!; wait"], "stdin": True}))
        child = int(next(frame for frame in connection if isinstance(frame, bytes))[1:])
    alive = ("grep", "-q", "State:.[RS]", f"/proc/{child}/status")
    eventually(lambda: execute(console, job.id, *alive)[1] != "0", interval=0.3)


@pytest.mark.parametrize("start", ["ls", '{"command": "ls"}', '{"command": ["\\u0000"]}', '{"shown": 1}'])
def test_a_command_that_is_not_well_formed_closes_the_socket(console, local_job, start):
    with token_socket(console, f"{local_job.id}/exec/0") as connection:
        connection.send(start)
        with pytest.raises(ConnectionClosed, match="4400"):
            connection.recv(TIMEOUT)


def test_a_port_of_this_machine_that_is_not_the_jobs_is_not_reached(console, local_job):
    with socket.create_server(("127.0.0.1", local_job.mute)) as other:
        other.setblocking(False)
        assert forward(console, local_job.id, local_job.mute, b"x")[1]["event"] == "failed"
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_ports_host_needs_its_own_cookie_from_a_ticket_that_works_once(console, local_job):
    tab, session = Tab(console, local_job.id), console.session()
    elsewhere = tab.host.replace("web", "mute")
    assert tab.get(tab.entrance, host=elsewhere).status_code == 403
    ticket = tab.entrance.partition("ticket=")[2].partition("&")[0]
    for credentials in (
        {"cookie": f"trainshed_port={ticket}"},
        {"cookie": f"trainshed_session={session.cookies['trainshed_session']}"},
        {"authorization": f"Bearer {console.token}"},
    ):
        assert tab.get("/api/v1/jobs/", **credentials).status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        tab.socket()
    back = tab.get("/lab?x=1", accept="text/html").headers["Location"]
    assert back.endswith(f":{console.port}/jobs/{local_job.id}/ports/web/?rank=0&next=%2Flab%3Fx%3D1")

    assert tab.enter().get("/").status_code == 200
    assert tab.get(tab.entrance).status_code == 403
    assert tab.get("/", host=elsewhere).status_code == 403
    assert tab.get("/", origin=f"http://{elsewhere}").status_code == 403
    assert tab.get("/", **{"sec-fetch-site": "same-site", "sec-fetch-dest": "script"}).status_code == 403
    with pytest.raises(InvalidStatus, match="403"):
        tab.socket(origin=f"http://{elsewhere}")
    assert session.get("/jobs/", headers={"Cookie": tab.cookie}).status_code == 302


@pytest.mark.parametrize("target", ["//elsewhere.example", "/%5Celsewhere.example", "/%09/elsewhere.example"])
def test_the_entrance_leads_to_no_other_host(console, local_job, target):
    tab = Tab(console, local_job.id)
    location = tab.get(f"{tab.entrance.partition('&')[0]}&next={target}").headers["Location"]
    assert location in ("/elsewhere.example", target)
    assert not location.startswith("//")


def test_those_who_may_not_enter_are_refused_and_losing_the_right_ends_every_connection(console, job):
    teammate = member(console, f"teammate-{job.id}", "member")
    assert teammate.session.get(f"/jobs/{job.id}/ports/web/").status_code == 403
    assert "ports/web" not in teammate.session.get(f"/jobs/{job.id}/").text
    assert console.client(teammate.token).get(f"jobs/{job.id}/ports/web/").status_code == 403
    for path in ("terminal/0", "exec/0", f"port-forward/0/{job.web}"):
        for token in (teammate.token, "wrong"):
            with pytest.raises(InvalidStatus, match="403"):
                token_socket(console, f"{job.id}/{path}", token)

    user = f"users/teammate-{job.id}/"
    console.api.patch(user, json={"site_admin": True}).raise_for_status()
    tab = Tab(console, job.id, session=console.session(f"teammate-{job.id}", PASSWORD)).enter()
    with (
        tab.socket() as page_socket,
        token_socket(console, f"{job.id}/port-forward/0/{job.web}", teammate.token) as tunnel,
        token_socket(console, f"{job.id}/terminal/0", teammate.token) as terminal,
        httpx.stream("GET", **tab.options("/endless")) as endless,
    ):
        console.api.patch(user, json={"site_admin": False}).raise_for_status()
        for connection in (page_socket, tunnel, terminal):
            with pytest.raises(ConnectionClosed, match="4403"):
                while True:
                    connection.recv(TIMEOUT)
        with pytest.raises(httpx.RemoteProtocolError):
            endless.read()
    assert tab.get("/").status_code == 403
    console.api.delete(f"workspaces/default/members/teammate-{job.id}/").raise_for_status()


def test_a_browser_opens_a_port_from_the_jobs_page_until_it_signs_out(console, local_job, sign_in):
    page = sign_in(console, f"/jobs/{local_job.id}/")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open web").click()
    app = opened.value
    expect(app.locator("output")).to_have_text("there and back")
    assert app.url == f"http://web-0-{local_job.id}.localhost:{console.port}/"
    assert app.evaluate("document.cookie") == ""
    assert app.evaluate("window.opener") is None
    assert "cookie" not in app.evaluate("fetch('/seen').then(reply => reply.json())")["headers"]
    page.evaluate("document.querySelector('form[action*=logout]').submit()")
    expect(page).to_have_url(re.compile("/login/"))  # Unlike wait_for_url, it outlasts an aborted navigation.
    app.reload()
    assert app.url.startswith(f"{console.url}/login/")


def test_a_user_without_an_account_in_the_image_has_a_name(console, pod_job):
    assert execute(console, pod_job.id, "grep", "54321", "/etc/passwd")[1] == "1"
    with Terminal(console, pod_job.id) as terminal:
        assert (
            terminal.answer("$(whoami) $(python3 -c 'import getpass; print(getpass.getuser())')")
            == "user user"
        )
        assert "user@" in terminal.answer("${PS1@P}")


def test_a_pool_whose_role_cannot_forward_ports_says_so(console, pod_job, cluster_a, pool_a):
    rules = cluster_a.get("role", "trainshed")["rules"]
    older = [rule for rule in rules if rule["resources"] != ["pods/portforward"]]
    cluster_a.kubectl("patch", "role", "trainshed", "-p", json.dumps({"rules": older}))
    try:
        eventually(lambda: not console.api.get(f"jobs/{pod_job.id}/ports/web/").json()["ready"])
        advice = "A site admin must apply the pool"
        assert advice in console.session().get(f"/jobs/{pod_job.id}/ports/web/").text
        assert advice in forward(console, pod_job.id, pod_job.web, b"x")[1]["detail"]
        spec = {
            "name": "n",
            "kind": "notebook",
            "tasks": [{"pool": pool_a, "image": "a", "command": "jupyter lab"}],
        }
        assert advice in console.api.post("jobs/", json=spec).text
    finally:
        cluster_a.kubectl("patch", "role", "trainshed", "-p", json.dumps({"rules": rules}))


@pytest.mark.slow
def test_on_the_hosts_network_only_the_jobs_own_ports_are_reached(console, new_cluster, new_pool):
    name = console.post("profiles/", {"name": "ports-host", "settings": {"host_network": True}})["name"]
    pool = new_pool(new_cluster("b"), profile=name)  # It has one node.
    first, second = (
        serving(console, pool, port, image="lab/hpc:1", resources=SIZE) for port in (18081, 18082)
    )
    assert Tab(console, first.id).enter().get("/").status_code == 200
    assert "belongs to another program" in forward(console, first.id, second.web, b"x")[1]["detail"]
