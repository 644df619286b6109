from playwright.sync_api import expect


def test_everything_is_for_the_namespace_just_typed(page):
    page.goto("/pools/-/new/")
    page.get_by_label("Namespace").fill("first")
    page.goto(page.get_by_role("link", name="make a kubeconfig").get_attribute("href"))
    expect(page.locator("#manifest")).to_contain_text("namespace: first")

    page.get_by_label("Namespace").fill("no good")
    expect(page.locator("#manifest pre, #commands pre")).to_have_count(0)
    page.get_by_label("Namespace").fill(" Team-A")
    with page.expect_download() as download:
        page.get_by_text("Download").click()
    assert "namespace: team-a" in download.value.path().read_text()
    expect(page.locator("#manifest")).to_contain_text("namespace: team-a")
    expect(page.locator("#commands")).to_contain_text("team-a")

    page.get_by_role("button", name="New pool").click()
    expect(page.get_by_label("Namespace")).to_have_value("team-a")
