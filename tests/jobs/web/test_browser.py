"""The wizard, the list and the job page in Chromium, on the local pool."""

import re

from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def job_id_of(page):
    page.wait_for_url(re.compile(r"/jobs/[a-z0-9]{10}/$"))
    return page.url.split("/")[-2]


def test_a_newcomer_trains_the_example_and_continues_from_it(console, page):
    page.goto("/jobs/new/")
    press(page, "Start from an example")
    page.get_by_role("link", name="Two spirals").click()
    page.locator("#id_name").fill("A newcomer's spirals")
    page.get_by_label("Start command").fill("python3 train.py --epochs 3")
    press(page, "Review")
    expect(page.get_by_text("It ignores the image and the user ID.")).to_be_visible()
    page.get_by_role("button", name="Submit").dblclick()
    first = job_id_of(page)
    expect(page.locator("#status .lamp-succeeded")).to_be_visible()
    expect(page.locator("#instances tbody tr")).to_contain_text(["Succeeded"])
    expect(page.get_by_text(re.compile(r"epoch=3 loss=0\.\d+"))).to_be_visible()
    assert [job["id"] for job in console.api.get("jobs/?name=newcomer's").json()["results"]] == [first]

    page.get_by_role("link", name="Continue from this job").click()
    press(page, "Review")
    press(page, "Submit")
    expect(page.get_by_text("Resuming after epoch 3")).to_be_visible()


def test_nothing_typed_is_lost_to_an_error_a_redraw_a_reload_or_the_back_button(console, page):
    page.goto("/jobs/new/?pool=local")
    command = 'echo "$GREETING" \\\n  "${#TOKEN}" "$PASTED"'
    held = []
    page.route("**/jobs/new/", lambda route: held.append(route), times=1)
    with page.expect_request("**/jobs/new/"):
        page.get_by_label("Single").check()
    page.get_by_label("Start command").fill(command)  # Typed while the form is being redrawn.
    held[0].continue_()
    expect(page.get_by_text("One instance runs your command.")).to_be_visible()
    expect(page.get_by_label("Start command")).to_be_focused()

    for name, value in (("GREETING", "你好"), ("DROPPED", "x"), ("TOKEN", "swordfish")):
        press(page, "Add a variable")
        page.keyboard.type(name)
        page.keyboard.press("Tab")
        page.keyboard.type(value)
    page.get_by_label("Secret").last.check()
    page.get_by_label("Remove this variable").nth(1).click()
    page.get_by_text("Paste several at once").click()
    page.get_by_label("NAME=VALUE lines").fill("export PASTED='a b'")
    press(page, "Review")
    expect(page.locator("#problems")).to_be_focused()
    expect(page.locator("#id_name_error")).to_have_text("This field is required.")
    page.locator("#problems").get_by_role("link", name="Name").click()
    page.keyboard.type("kept")
    page.wait_for_function("() => history.state?.draft.includes('name=kept')")
    assert "swordfish" not in page.content() + page.evaluate("history.state.draft")

    page.reload()
    expect(page.get_by_label("Start command")).to_have_value(command)
    page.locator("#id_name").press("Enter")
    expect(page.get_by_role("heading", name="kept")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Start command")).to_be_visible()
    press(page, "Review")
    press(page, "Submit")
    job_id = job_id_of(page)
    assert console.wait(job_id, "succeeded")["spec"]["env"] == {"GREETING": "你好", "PASTED": "a b"}
    assert console.final_logs(job_id) == "你好 9 a b\n"


def test_the_filtered_list_follows_a_job_that_is_stopped_and_deleted_in_a_narrow_window(console, open_page):
    listing = open_page(console, viewport={"width": 400, "height": 800})
    listing.goto("/jobs/")
    listing.get_by_role("searchbox").fill("sleeper")
    expect(listing.get_by_text("No job matches these filters")).to_be_visible()
    for name, command in (("bystander", "true"), ("sleeper", "sleep 600")):
        job_id = console.submit(
            {"name": name, "kind": "single", "tasks": [{"pool": "local", "command": command}]}
        )
    expect(listing.locator("#jobs tbody tr")).to_have_text([re.compile(r"sleeper[\s\S]*Running")])

    page = listing.context.new_page()
    for path in (f"/jobs/new/?clone={job_id}", "/jobs/", f"/jobs/{job_id}/"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, path
    press(page, "Stop")
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(listing.locator("#jobs .lamp")).to_have_text("Stopped")
    press(page, "More")
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("The job “sleeper” is deleted.")).to_be_visible()
    expect(listing.get_by_text("No job matches these filters")).to_be_visible()
