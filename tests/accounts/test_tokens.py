import re
from datetime import timedelta

import time_machine
from django.test import Client
from django.utils import timezone

from accounts.models import Token
from tests.factories import api_client


def me(header):
    return Client().get("/api/v1/me/", headers={"Authorization": header})


def test_a_token_is_shown_once_stored_hashed_and_dead_once_revoked(client, member):
    client.force_login(member)
    page = client.post("/account/tokens/", {"name": "laptop", "days": ""}, follow=True)
    secret = re.search(r"tsh_[\w-]+", page.text)[0]
    assert "no-store" in page.headers["Cache-Control"]
    assert secret not in client.get("/account/tokens/").text + str(list(Token.objects.values()))
    assert me(f"bearer  {secret} ").json()["workspaces"] == [{"workspace": "vision", "role": "member"}]
    assert Token.objects.get().last_used_at
    client.post(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert me(f"Bearer {secret}").json() == {
        "errors": [{"field": "", "message": "This token is unknown or was revoked."}]
    }


def test_the_page_with_a_new_token_is_no_answer_to_a_post_so_a_reload_makes_no_other(client, member):
    client.force_login(member)
    assert client.post("/account/tokens/", {"name": "laptop", "days": 30}).status_code == 302
    stored = str(dict(client.session))
    secret = re.search(r"tsh_[\w-]+", client.get("/account/tokens/").text)[0]
    assert secret not in stored + client.get("/account/tokens/").text
    assert Token.objects.get().digest == Token.digest_of(secret)


def test_an_expired_token_says_so(member):
    _, secret = Token.issue(member, "ci", days=30)
    with time_machine.travel(timezone.now() + timedelta(days=31)):
        response = me(f"Bearer {secret}")
    assert (response.status_code, response.json()["errors"][0]["message"]) == (401, "This token has expired.")


def test_a_user_lists_and_revokes_only_their_own_tokens(member, lead):
    theirs, _ = Token.issue(lead, "theirs")
    api = api_client(member)
    [own] = api.get("/api/v1/tokens/").json()["results"]
    assert api.delete(f"/api/v1/tokens/{theirs.pk}/").status_code == 404
    assert api.delete(f"/api/v1/tokens/{own['id']}/").status_code == 204
    assert list(Token.objects.all()) == [theirs]


def test_the_api_asks_a_session_for_its_csrf_token(admin):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(admin)
    assert browser.get("/api/v1/me/").status_code == 200
    assert browser.post("/api/v1/workspaces/", {"name": "new"}).status_code == 403


def test_a_body_that_is_too_large_too_deep_or_broken_is_refused(admin, settings):
    def post(body):
        return (
            api_client(admin).post("/api/v1/workspaces/", body, content_type="application/json").status_code
        )

    bodies = ["[" * 100_000, '{"name": ' + "[" * 70 + "]" * 70 + "}", '{"name": "\\ud800"}', b"\xff"]
    assert [post(body) for body in bodies] == [400] * len(bodies)
    assert post(" " * (settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)) == 413
    assert post('\ufeff{"name": "saved-on-windows"}'.encode()) == 201
