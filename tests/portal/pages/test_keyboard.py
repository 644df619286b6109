"""From an empty wizard to a line of the log, without a mouse."""

import re

import pytest
from playwright.sync_api import expect

MOST_TABS = 60
SHOWS_FOCUS = """element => {
  const {outlineStyle, boxShadow} = getComputedStyle(element);
  return outlineStyle !== "none" || boxShadow !== "none";
}"""


def tab_to(page, target, key="Tab"):
    for _ in range(MOST_TABS):
        if target.evaluate("element => element === document.activeElement"):
            assert target.evaluate(SHOWS_FOCUS)
            return
        page.keyboard.press(key)
    pytest.fail(f"{key} does not lead to {target}")


def test_a_job_is_submitted_and_its_log_searched_by_keyboard(page):
    keys = page.keyboard
    page.goto("/jobs/")
    keys.press("n")
    page.wait_for_url("**/jobs/new/")
    tab_to(page, page.get_by_role("link", name="Skip to the content"))
    keys.press("Enter")
    tab_to(page, page.locator("#id_name"))
    keys.type("by-keyboard\n")
    expect(page.locator("#problems")).to_be_focused()
    tab_to(page, page.locator("#problems").get_by_role("link", name="Start command"))
    keys.press("Enter")
    command = page.get_by_label("Start command").first
    expect(command).to_have_attribute("aria-invalid", "true")
    keys.type("seq 3000")
    expect(command).not_to_have_attribute("aria-invalid", "true")

    tab_to(page, page.get_by_label("Pool", exact=True), "Shift+Tab")
    keys.type("local")
    expect(page.locator("#summary")).to_contain_text("local")
    tab_to(page, page.get_by_role("radio", name="PyTorch"), "Shift+Tab")
    keys.press("ArrowLeft")
    expect(page.locator("#summary")).to_contain_text("Main")
    expect(page.get_by_role("radio", name="Single")).to_be_focused()
    keys.press("Control+Enter")
    expect(page.locator("#review-title")).to_be_focused()
    tab_to(page, page.get_by_role("button", name="Submit"))
    keys.press("Enter")
    page.wait_for_url(re.compile(r"/jobs/\w{10}/$"))

    log = page.get_by_role("log")
    expect(log.locator(".log-text").last).to_have_text("3000")
    keys.press("/")
    keys.type("1234\n")
    expect(log.locator(".is-target .log-text")).to_have_text("1234")
    tab_to(page, log)
    keys.press("Home")
    expect(log.locator(".log-text").get_by_text("1", exact=True)).to_be_in_viewport()
    keys.press("End")
    expect(log.locator(".log-text").last).to_have_text("3000")
    # A thousand line numbers are links, and must not each take a press of Tab.
    tab_to(page, page.get_by_label("More keys to plot"))
