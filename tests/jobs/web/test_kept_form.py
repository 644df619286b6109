"""The wizard's input outlasts a reload after an import, a change of language and an expired sign-in."""

import pytest
import yaml
from playwright.sync_api import expect

from tests.jobs.web.test_browser import job_id_of, press

SPEC = {
    "name": "imported",
    "kind": "single",
    "secret_env": {"TOKEN": "swordfish"},
    "tasks": [{"pool": "elsewhere", "command": 'echo "${#TOKEN}"'}],
}
STORED = "JSON.stringify([{...sessionStorage}, {...localStorage}])"


def fill_in(page):
    page.goto("/jobs/new/?pool=local")
    page.locator("#id_name").fill("kept")
    page.get_by_label("Start command").fill('echo "${#TOKEN}"')
    press(page, "Add a variable")
    page.keyboard.type("TOKEN")
    page.get_by_label("Secret").check()
    page.get_by_label("Value", exact=True).fill("swordfish")


def sign_in(page, console):
    page.locator("[name=username]").fill("admin")
    page.locator("[name=password]").fill(console.password)
    press(page, "Sign in")


def test_an_import_that_was_edited_survives_a_reload_with_its_notes(console, page):
    page.goto("/jobs/import/")
    page.get_by_label("Paste it here").fill(yaml.safe_dump(SPEC))
    page.get_by_label("Pool").select_option("local")
    press(page, "Import")
    expect(page).to_have_url("/jobs/new/")
    page.locator("#id_name").fill("edited")
    page.reload()
    expect(page.locator("#id_name")).to_have_value("edited")
    expect(page.get_by_text("pool was changed from elsewhere to local")).to_be_visible()
    press(page, "Review")
    press(page, "Submit")
    job_id = job_id_of(page)
    console.wait(job_id, "succeeded")
    assert console.final_logs(job_id) == "9\n"
    assert "name=" not in page.evaluate(STORED)


def test_switching_the_language_keeps_the_form_and_its_secret(page):
    fill_in(page)
    page.locator("[data-language] button").first.evaluate("button => button.click()")
    expect(page.locator("html")).to_have_attribute("lang", "zh-hans")
    expect(page.locator("#id_name")).to_have_value("kept")
    page.locator("#review-button").click()
    expect(page.locator("#wizard")).to_have_attribute("data-step", "review")


@pytest.mark.parametrize("step", ["Submit", "reload"])
def test_the_form_comes_back_after_signing_in_again_and_no_secret_is_stored(console, page, step):
    fill_in(page)
    press(page, "Review")
    expect(page.get_by_role("heading", name="kept")).to_be_visible()
    sealed = page.locator("[name$='.sealed']").input_value()
    page.context.clear_cookies()
    if step == "reload":
        page.reload()
    else:
        press(page, "Submit")
        page.get_by_role("link", name="Sign in again").click()
    stored = page.evaluate(STORED)
    assert "name=kept" in stored
    assert "swordfish" not in stored
    assert sealed[:40] not in stored
    sign_in(page, console)
    expect(page.locator("#id_name")).to_have_value("kept")
    press(page, "Review")
    expect(page.locator("#problems")).to_contain_text("Enter the value of TOKEN.")
    page.goto("/jobs/new/?kind=single")
    expect(page.locator("#id_name")).to_have_value("")


def test_signing_in_in_another_tab_keeps_even_the_secret(console, page):
    fill_in(page)
    page.context.clear_cookies()
    press(page, "Review")
    expect(page.locator("#signed-out")).to_be_focused()
    other = page.context.new_page()
    other.goto("/")
    sign_in(other, console)
    expect(other.locator("body.shell")).to_be_visible()
    press(page, "Review")
    press(page, "Submit")
    assert console.wait(job_id_of(page), "succeeded")["name"] == "kept"


def test_signing_out_leaves_no_form_behind(console, page):
    fill_in(page)
    page.locator("[data-sign-out] button").evaluate("button => button.click()")
    expect(page.locator("body.gate")).to_be_visible()
    assert "name=" not in page.evaluate(STORED)
