import pytest


@pytest.mark.database
def test_a_releases_audit_entries_are_put_into_words(old):
    old.post("users/", {"username": "bob"})
    old.post("workspaces/default/members/", {"username": "bob", "role": "viewer"})
    old.api.patch("users/bob/", json={"enabled": False, "full_name": "Bob"}).raise_for_status()
    old.api.patch("pools/local/", json={"max_retention_seconds": 60}).raise_for_status()
    old.stop()

    old.upgrade()
    browser = old.session("admin", old.password)
    page = browser.get("/audit/").text
    assert "Longest retention" in page and "max_retention_seconds" not in page and "is_active" not in page
    changed, added, _created = old.api.get("audit/", params={"involving": "bob"}).json()["results"]
    assert changed["changes"] == [{"field": "full_name"}, {"field": "enabled", "new": False}]
    assert added["changes"] == [{"field": "role", "new": "viewer"}]
