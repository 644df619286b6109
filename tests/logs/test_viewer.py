"""The viewer in Chromium, on real jobs of the local pool."""

import re

import pytest
from playwright.sync_api import expect

ROWS = "#log .log-screen .log-row[data-source=program] .log-text"


def submit(console, command, instances=1):
    task = {"pool": "local", "instances": instances, "command": command}
    return console.submit({"name": "viewer", "kind": "pytorch", "tasks": [task]})


def numbers_shown(page):
    return [int(text.split()[-1]) for text in page.locator(ROWS).all_text_contents()]


@pytest.fixture
def live(console, page, tmp_path):
    """Opens a running job's page. `live(text)` has the job print it."""
    script = tmp_path / "script"
    script.touch()
    job_id = submit(console, f"tail -s 0.05 -f {script}")
    sockets = []

    def pass_on(socket):
        sockets.append(socket)
        socket.connect_to_server()

    def say(text):
        with script.open("ab") as file:
            file.write(text.encode() if isinstance(text, str) else text)

    page.route_web_socket(re.compile("/logs/"), pass_on)
    page.goto(f"/jobs/{job_id}/")
    say.sockets = sockets
    yield say
    console.post(f"jobs/{job_id}/stop/")


def test_a_live_log_reads_as_in_a_terminal_and_survives_a_reconnect(page, live):
    rows = page.locator(ROWS)
    live(b"<img src=x onerror=alert(1)>\n\x1b[1;31mred\x1b[0m caf\xe9\0\r\nstep=1 loss=0.9\n10%\r50%")
    expect(rows).to_have_text(["<img src=x onerror=alert(1)>", "red caf\ufffd␀", "step=1 loss=0.9", "50%"])
    expect(rows.locator(".bold")).to_have_text("red")

    live.sockets[-1].close(code=1001)
    live("\r100%\nstep=2 loss=0.25\n")
    expect(rows.last).to_have_text("step=2 loss=0.25")
    assert rows.all_text_contents()[2:] == ["step=1 loss=0.9", "100%", "step=2 loss=0.25"]
    expect(page.locator(".curve figcaption")).to_have_text("loss0.25")

    page.get_by_role("button", name="Pause").click()
    live("step=3 loss=0.125\n")
    expect(page.locator(".curve figcaption")).to_have_text("loss0.125")
    expect(rows.last).to_have_text("step=2 loss=0.25")
    page.get_by_role("button", name="Follow").click()
    expect(rows.last).to_have_text("step=3 loss=0.125")


def test_a_long_log_is_scrolled_searched_and_linked_through_a_small_window(console, page):
    job_id = submit(console, "seq -f 'line %.0f' 200000")
    page.goto(f"/jobs/{job_id}/")
    rows, screen = page.locator(ROWS), page.locator(".log-screen")
    expect(rows.last).to_have_text("line 200000")
    screen.scroll_into_view_if_needed()
    expect(rows.last).to_be_in_viewport()

    for _ in range(4):
        first = rows.first.text_content()
        screen.evaluate("screen => screen.scrollTop = 0")
        expect(rows.first).not_to_have_text(first)
        expect(screen.get_by_text(first, exact=True)).to_be_in_viewport()
    shown = numbers_shown(page)
    assert shown == list(range(shown[0], shown[-1] + 1))
    assert len(shown) <= 1200 < 200_000 - shown[0]

    page.get_by_role("button", name="Go to the first line").click()
    expect(rows.first).to_have_text("line 1")

    page.get_by_role("searchbox", name="Search the whole log").fill("LINE 12345")
    for expected in ("line 12345", "line 123450"):
        page.keyboard.press("Enter")
        expect(screen.locator(".is-target .log-text")).to_have_text(expected)
    expect(page.get_by_text("11 matching lines")).to_be_visible()
    page.reload()
    expect(screen.locator(".is-target .log-text")).to_have_text("line 123450")
    expect(screen.locator(".is-target")).to_be_in_viewport()

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the log").click()
    assert download.value.path().read_bytes().count(b"\nline ") == 200_000


def test_a_failed_job_opens_with_its_cause_and_folds_what_all_ranks_said(console, page, tmp_path):
    command = f"""
        echo the same; echo "only $NODE_RANK"; touch {tmp_path}/$NODE_RANK
        [ $NODE_RANK = 1 ] || sleep 600
        until [ -e {tmp_path}/0 -a -e {tmp_path}/2 ]; do sleep 0.1; done
        python3 -c 'import nonesuch'
    """
    page.goto(f"/jobs/{submit(console, command, instances=3)}/")
    expect(page.locator(".diagnosis h2")).to_contain_text(re.compile("Rank 1 lacks a module.*nonesuch"))
    folded = page.locator(".log-screen .log-row", has_text="the same")
    folded.get_by_role("button", name="×3").click()
    expect(folded).to_have_count(3)

    page.get_by_role("link", name="Show in the log").click()
    expect(page.locator(".log-screen .is-target")).to_contain_text("No module named 'nonesuch'")
    expect(page.locator(ROWS, has_text="only")).to_have_text(["only 1"])

    ranks = page.get_by_role("textbox", name="Ranks")
    ranks.fill("9")
    ranks.press("Enter")
    expect(page.locator("#log").get_by_role("alert")).to_contain_text("no rank 9")
