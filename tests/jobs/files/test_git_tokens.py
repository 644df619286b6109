from django.db import connection

from accounts.models import AuditEntry
from jobs.models.files import GitToken
from tests.factories import api_client, make_user, make_workspace

SECRET = "ghp-very-secret"
FIELDS = {"name": " GitHub ", "server": "https://GitHub.com/team/model.git", "token": f" {SECRET}\r\n"}


def test_a_token_is_stored_encrypted_and_never_shown(member, client):
    client.force_login(member)
    refused = client.post("/account/git-tokens/", FIELDS | {"name": "no spaces"})
    stored = client.post("/account/git-tokens/", FIELDS | {"workspace": "default"}, follow=True)
    listed = api_client(member).get("/api/v1/git-tokens/")
    token = GitToken.objects.get()
    assert (token.name, token.server, token.secret) == ("github", "https://github.com", SECRET)
    assert listed.json()["results"][0]["workspace"] == "default"
    assert "Use letters, digits" in refused.text
    assert "https://github.com" in stored.text
    with connection.cursor() as cursor:
        cursor.execute("SELECT secret FROM jobs_gittoken")
        rows = cursor.fetchall()
    assert SECRET not in str(
        [refused.text, stored.text, listed.text, rows, list(AuditEntry.objects.values())]
    )


def test_only_its_owner_replaces_shares_or_deletes_a_token(member, team, client):
    api, teammate = api_client(member), make_user("teammate", team)
    make_workspace("others")
    for field, value in (
        ("workspace", "others"),
        ("server", "me@github.com"),
        ("server", "[::1"),
        ("token", "a b"),
    ):
        assert api.post("/api/v1/git-tokens/", FIELDS | {field: value}).json()["errors"][0]["field"] == field
    first = api.post("/api/v1/git-tokens/", FIELDS | {"workspace": "default"}).json()
    second = api.post("/api/v1/git-tokens/", FIELDS | {"token": "new"}).json()
    assert (second["id"], second["workspace"], GitToken.objects.get().secret) == (first["id"], None, "new")

    client.force_login(teammate)
    assert client.post(f"/account/git-tokens/{first['id']}/delete/").status_code == 404
    assert api_client(teammate).delete(f"/api/v1/git-tokens/{first['id']}/").status_code == 404
    assert api.delete(f"/api/v1/git-tokens/{first['id']}/").status_code == 204
    assert not GitToken.objects.exists()
