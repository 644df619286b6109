"""A day's work in Chromium: sweep, sort, compare, label and delete."""

import re

from playwright.sync_api import expect

from tests.jobs.web.test_browser import press

TRAIN = """awk -v lr=$LR 'BEGIN { for (n = 1; n <= 200; n++) print "step=" n, "loss=" lr + 1 / n }'"""


def test_a_sweep_from_the_wizard_is_sorted_compared_and_deleted(console, page):
    page.goto("/jobs/new/?pool=local&kind=single&sweep")
    page.locator("#id_name").fill("rates")
    page.get_by_label("Start command").fill(TRAIN)
    page.get_by_label("Values to try").fill("LR = 0.3, 0.1,0.2\r\n\n")
    press(page, "Review")
    expect(page.get_by_text("A sweep of 3 trials")).to_be_visible()
    press(page, "Submit")
    expect(page.get_by_text(re.compile("Best:.*loss 0.105", re.DOTALL))).to_be_visible()
    expect(page.locator(".curve canvas")).to_have_count(1)

    page.get_by_role("link", name="Show in the job list").click()
    page.get_by_role("link", name="loss", exact=True).click()
    expect(page.locator("td.value-column")).to_have_text(["0.1", "0.105", "0.2", "0.205", "0.3", "0.305"])
    listed = page.url
    page.get_by_label("Select all on this page").check()
    page.get_by_role("link", name="Compare", exact=True).click()
    expect(page.locator(".curve canvas")).to_have_count(1)
    expect(page.get_by_role("row", name="parameters.LR 0.1 0.2 0.3")).to_be_visible()

    page.goto(listed)
    page.locator(".job-name").first.click()
    press(page, "More")
    press(page, "Change the labels")
    page.get_by_role("textbox", name="Labels").fill("Winner, data=<v2>")
    press(page, "Save")
    expect(page.get_by_text("data=<v2>")).to_be_visible()

    page.goto(listed)
    page.get_by_placeholder("Label").fill("winner")
    expect(page.locator(".job-name")).to_have_count(1)
    page.get_by_label("Select all on this page").check()
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("1 job is deleted.")).to_be_visible()
    page.goto(listed)
    expect(page.locator(".job-name")).to_have_count(2)
