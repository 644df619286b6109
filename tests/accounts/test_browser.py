"""The frame that every page shares."""

from playwright.sync_api import expect

from tests.factories import PASSWORD


def test_a_member_works_by_keyboard_until_they_are_disabled(console, open_page):
    console.post("users/", {"username": "typist", "password": PASSWORD})
    console.post("workspaces/default/members/", {"username": "typist"})
    page = open_page(console, signed_in=False, color_scheme="dark")
    page.goto("/account/tokens/")
    page.get_by_label("Username").fill("typist")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{console.url}/account/tokens/")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()

    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Create token").dblclick()
    expect(page.locator("#new-token")).to_contain_text("tsh_")
    page.reload()
    expect(page.locator("#new-token")).to_have_count(0)
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
    page.get_by_role("button", name="Revoke").press("Enter")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Revoke").press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Revoke").press("Enter")
    expect(page.get_by_text("No tokens yet")).to_be_visible()

    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    page.get_by_role("button", name="Light").click()
    with (
        page.expect_websocket(),
        page.expect_response(
            lambda response: response.url == f"{console.url}/" and "hx-request" in response.request.headers
        ),
    ):
        page.goto("/")
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")
    console.api.patch("users/typist/", json={"enabled": False}).raise_for_status()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_overview_is_live_and_pages_fit_a_narrow_window(console, open_page):
    page = open_page(console, viewport={"width": 400, "height": 800})
    page.goto("/")
    name = "<b>" + "wide" * 20
    console.submit({"name": name, "kind": "single", "tasks": [{"pool": "local", "command": "true"}]})
    expect(page.locator("li", has_text=name)).to_contain_text("Succeeded")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("cell", name=name)).to_be_visible()
    for url in ("/", "/audit/", "/users/", "/workspaces/default/", "/account/tokens/"):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 400, url
