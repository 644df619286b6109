"""The viewer in Chromium, on real jobs of the local pool."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.jobs.logs.curves.helpers import recorded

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


def test_a_torn_log_says_what_happened_to_it(console, page):
    job_id = submit(console, "echo one; echo two")
    console.final_logs(job_id)
    text = next((console.data_dir / "logs" / job_id / "1").glob("*.text"))
    os.truncate(text, text.stat().st_size - 2)
    page.goto(f"/jobs/{job_id}/")

    expect(page.locator(ROWS)).to_have_text(["one"])
    expect(page.locator("#log .log-row[data-source=cut]")).to_contain_text("files were damaged or removed")


def test_a_search_of_a_live_log_finds_new_lines_and_coloured_ones(page, live):
    live("ERROR: disk slow, once\n")
    expect(page.locator(ROWS)).to_have_count(1)
    page.get_by_role("searchbox", name="Search the whole log").fill("error: disk slow")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 matching line")).to_be_visible()

    live("fine\n\x1b[31mERROR\x1b[0m: disk slow, twice\n")
    expect(page.locator(".log-matches .log-text")).to_have_text([re.compile("once"), re.compile("twice")])
    expect(page.locator(".log-matches mark")).to_have_count(2)


def test_a_display_that_rich_redraws_shows_only_its_last_frame(page, live):
    live(recorded("lightning-rich") + b"done\n")

    expect(page.locator(ROWS).last).to_have_text("done")
    expect(page.locator(ROWS, has_text="━")).to_have_count(3)  # Two are from before the message.
    expect(page.locator(ROWS, has_text="Trainer.fit` stopped")).to_have_count(1)
    expect(page.locator(ROWS, has_text=re.compile("Epoch [0-3]/"))).to_have_count(0)
    expect(page.locator(ROWS).first).to_contain_text("GPU available")


def test_a_curve_opens_large_and_fetches_the_detail_of_a_range(console, page):
    job_id = submit(console, 'seq 5000 | awk \'{ print "step=" $1 " loss=" $1 % 50 }\'')
    console.final_logs(job_id)
    page.goto(f"/jobs/{job_id}/")
    page.get_by_role("button", name="Enlarge loss").click()
    dialog = page.get_by_role("dialog", name="loss")
    notes = dialog.get_by_role("status")
    expect(notes).to_contain_text("Only the lowest and highest")

    dialog.get_by_label("Log scale").check()
    expect(notes).to_contain_text("leaves out values of zero")
    dialog.get_by_label("Smoothing").fill("0.9")
    expect(dialog.get_by_text("Rank 0, smoothed")).to_be_visible()

    box = dialog.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 50, steps=3)
    with page.expect_response(re.compile("start=")) as reply:
        page.mouse.up()
    steps = reply.value.json()["curves"][0]["series"][0]["x"]
    assert steps == list(range(int(dialog.get_by_label("Start of the range").input_value()), steps[-1] + 1))
    expect(notes).not_to_contain_text("Only the lowest and highest")
    dialog.get_by_role("button", name="Show all").click()
    expect(notes).to_contain_text("Only the lowest and highest")


def test_one_attempts_curves_can_be_chosen(console, page):
    task = {"pool": "local", "command": "echo loss=$TRAINSHED_ATTEMPT; [ $TRAINSHED_ATTEMPT = 2 ]"}
    retries = {"limit": 1, "backoff_seconds": 0, "on_user_error": True}
    page.goto(
        f"/jobs/{console.submit({'name': 'twice', 'kind': 'single', 'tasks': [task], 'retries': retries})}/"
    )
    expect(page.locator(".curve figcaption")).to_have_text("loss2", timeout=60_000)
    expect(page.locator(".curve")).to_contain_text("x counts the reports")

    page.get_by_label("Attempts to plot").select_option(label="Attempt 1")
    expect(page.locator(".curve figcaption")).to_have_text("loss1")
