"""The real TensorBoard, JupyterLab and code-server, in a browser. See docs/development.md."""

import os
import re
import shlex
from contextlib import closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.harness.console import Console
from tests.harness.waiting import eventually
from tests.jobs.planning.kinds.runs import SIZE
from tests.jobs.ports.clients import execute, forward

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

WRITE_EVENTS = """
import os
from tensorboard.summary import Writer
writer = Writer(os.environ["OUTPUT_DIR"])
for step in range(50):
    writer.add_scalar("loss", float(os.environ["LR"]) / (1 + step), step)
writer.close()
"""


def provided(variable):
    return os.environ.get(variable) or pytest.skip(f"needs the real apps: set {variable}")


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    path = os.pathsep.join([provided("TEST_APPS_PATH"), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(tmp_path_factory.mktemp("home"))}
    with closing(Console(tmp_path_factory.mktemp("console"), env)) as console:
        yield console.start()


@pytest.fixture(scope="module")
def on_this_machine():
    return {"pool": "local"}


@pytest.fixture(scope="module")
def in_a_pod(console, pool_a, node_disk):
    console.post(f"pools/{pool_a}/storage/", {"name": "disk", "type": "host", "path": node_disk.host_path})
    own = {"resources": SIZE | {"cpu": "1"}, "run_as_user": 54321, "output": {"storage": "disk"}}
    return {"pool": pool_a, "image": provided("TEST_APPS_IMAGE")} | own


@pytest.fixture(
    scope="module", params=["on_this_machine", pytest.param("in_a_pod", marks=pytest.mark.cluster)]
)
def runs(request, console):
    """A job that has ended, and one that is running."""
    task = request.getfixturevalue(request.param)

    def submit(name, rate, then):
        command = f"python3 -c {shlex.quote(WRITE_EVENTS)} && echo written && {then}"
        spec = {"name": name, "kind": "single", "env": {"LR": rate}, "tasks": [task | {"command": command}]}
        return console.submit(spec)

    ended, running = submit("ended 图", "0.5", "true"), submit("running", "0.2", "sleep 3000")
    console.wait(ended, "succeeded")
    eventually(lambda: "written" in console.logs(running))
    yield SimpleNamespace(ended=ended, running=running, local=task["pool"] == "local")
    console.post(f"jobs/{running}/stop/")


def app_of(page):
    page.wait_for_url(re.compile(r"\.localhost:\d+/(?!\.trainshed)"), timeout=240_000)
    return re.search(r"-0-(\w+)\.localhost", page.url)[1]


def without_the_console(console, job_id, path):
    """The status that a neighbour on the instance's loopback would get."""
    [named] = console.api.get(f"jobs/{job_id}/ports/").json()["ports"]
    request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    return int(forward(console, job_id, named["port"], request.encode())[0].split()[1])


def test_tensorboard_shows_an_ended_and_a_running_job(console, runs, sign_in, tmp_path):
    address = f"/jobs/tensorboard/?job={runs.ended}&job={runs.running}"
    page = sign_in(console, address)
    page.get_by_role("button", name="Start TensorBoard").click()
    board = app_of(page)
    eventually(lambda: len(page.evaluate("fetch('/data/runs').then(reply => reply.json())")) == 2)
    page.reload()
    for name in (f"ended-图-{runs.ended}", f"running-{runs.running}"):
        expect(page.get_by_text(name).first).to_be_visible()
    expect(page.locator("scalar-card line-chart")).to_be_visible()
    assert without_the_console(console, board, "/data/runs") == 404
    key = execute(console, board, "printenv", "TRAINSHED_JOB_KEY")[2].decode().strip()
    assert key not in console.logs(board) + page.content()
    page.screenshot(path=tmp_path / "tensorboard.png")
    page.goto(console.url + address)
    assert app_of(page) == board
    console.post(f"jobs/{board}/stop/")


def test_a_notebook_from_the_wizard_runs_a_cell_and_stops_once_idle(console, runs, sign_in, tmp_path):
    page = sign_in(console, f"/jobs/new/?like={runs.ended}")
    page.get_by_label("Stop when idle for").fill("30s")
    page.locator("#review-button").click()
    page.get_by_role("button", name="Submit").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open notebook").click()
    lab = opened.value
    notebook = app_of(lab)
    lab.locator(".jp-LauncherCard[data-category=Notebook]").first.click()
    expect(lab.get_by_text("| Idle")).to_be_visible()
    cell = "import os, pwd, time; name = pwd.getpwuid(os.getuid()).pw_name; "
    cell += (
        "print(name, os.environ['LR'], os.listdir(os.environ['JOB_OUTPUT_DIR'])[0]); time.sleep(60); 6 * 7"
    )
    lab.locator(".jp-Cell .cm-content").fill(cell)
    lab.keyboard.press("Shift+Enter")
    outputs = lab.locator(".jp-OutputArea-output")
    expect(outputs.first).to_contain_text(f"{'' if runs.local else 'user'} 0.5 events.out.tfevents")
    assert without_the_console(console, notebook, "/api/contents") == 403
    lab.screenshot(path=tmp_path / "notebook.png")
    # A cell that only waits outlasts the limit. An open tab does not.
    expect(outputs.last).to_have_text("42", timeout=120_000)
    assert console.wait(notebook, "stopped")["reason"] == "Stopped because it had been idle for 0.5 min."
    lab.goto(lab.url)
    expect(lab.get_by_role("link", name="Start another")).to_be_visible()


def test_code_server_runs_a_command_in_its_terminal(console, runs, sign_in, tmp_path):
    app = console.post("notebooks/", {"job": runs.ended, "kind": "code-server"})
    page = sign_in(console, app["open_url"].removeprefix(console.url))
    app_of(page)
    page.get_by_role("button", name="Yes, I trust the authors").click(timeout=180_000)
    page.keyboard.press("Control+Shift+C")
    expect(page.locator(".xterm").first).to_be_visible()
    page.locator(".xterm").first.click()
    page.keyboard.type('echo "$LR" >"$OUTPUT_DIR/typed"\n')
    eventually(
        lambda: execute(console, app["id"], "sh", "-c", 'cat "$OUTPUT_DIR/typed"')[2] == b"0.5\n", interval=1
    )
    page.screenshot(path=tmp_path / "code-server.png")
    assert without_the_console(console, app["id"], "/") == 302  # To its own sign-in.
    console.post(f"jobs/{app['id']}/stop/")
