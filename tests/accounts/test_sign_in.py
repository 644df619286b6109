from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth import authenticate
from django.test import Client
from django.utils import timezone

from accounts.bootstrap import ensure_admin
from accounts.models import Role, User
from tests.factories import PASSWORD, api_client


def sign_in(client, username, password=PASSWORD, **extra):
    return client.post("/login/", {"username": username, "password": password}, **extra).status_code


def signed_in(client):
    return client.get("/account/").status_code == 200


def test_the_first_start_creates_an_admin_of_the_default_workspace_once(db, rf):
    password = ensure_admin()
    admin = authenticate(rf.get("/"), username="admin", password=password)
    assert admin.is_superuser
    assert list(admin.memberships.values_list("workspace__name", "role")) == [("default", Role.ADMIN)]
    assert ensure_admin() is None
    assert User.objects.get().check_password(password)


@pytest.mark.parametrize("typed", ["member", " Member ", "ｍｅｍｂｅｒ"])
def test_a_name_signs_in_however_it_is_typed(client, member, typed):
    sign_in(client, typed)
    assert signed_in(client)


def test_five_wrong_passwords_pause_that_name_from_that_address(client, member, lead):
    spellings = ["member", "MEMBER", " member", "Member", "ｍember"]
    assert [sign_in(client, name, "wrong") for name in spellings] == [200, 200, 200, 200, 429]
    assert sign_in(client, "member") == 429
    assert sign_in(Client(), "lead") == 302
    assert sign_in(Client(), "member", REMOTE_ADDR="192.0.2.7") == 302
    with time_machine.travel(timezone.now() + timedelta(minutes=11)):
        assert sign_in(client, "member") == 302


def test_a_stranger_behind_the_same_proxy_cannot_lock_out_a_browser_that_has_signed_in(client, member, lead):
    sign_in(client, "member")
    client.post("/logout/")
    assert [sign_in(Client(), "member", "wrong") for _ in range(5)][-1] == 429
    assert sign_in(client, "member") == 302
    client.post("/logout/")
    assert [sign_in(client, "member", "wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert [sign_in(Client(), "lead", "wrong") for _ in range(5)][-1] == 429
    assert sign_in(client, "lead") == 429


def test_a_new_password_from_a_site_admin_lifts_the_pause(client, member, admin):
    for _ in range(5):
        sign_in(client, "member", "wrong")
    api_client(admin).patch("/api/v1/users/member/", {"password": "another long phrase"})
    assert sign_in(client, "member", "another long phrase") == 302


def test_sign_in_does_not_redirect_to_another_site(client, member):
    data = {"username": "member", "password": PASSWORD, "next": "https://elsewhere.example/"}
    assert client.post("/login/", data).url == "/"


def test_an_ended_session_reloads_the_page_instead_of_filling_a_region(client, db):
    response = client.get("/account/", headers={"HX-Request": "true"}, follow=True)
    assert (response.headers["HX-Refresh"], response.content) == ("true", b"")


def test_changing_the_password_ends_the_other_sessions_only(client, member):
    other = Client()
    sign_in(client, "member"), sign_in(other, "member")
    new = {"new_password1": "another long phrase", "new_password2": "another long phrase"}
    assert client.post("/account/password/", {"old_password": "wrong", **new}).status_code == 200
    assert signed_in(other)
    client.post("/account/password/", {"old_password": PASSWORD, **new})
    assert (signed_in(client), signed_in(other)) == (True, False)


def test_enabling_a_disabled_user_brings_back_neither_sessions_nor_tokens(client, member, admin):
    sign_in(client, "member")
    api = api_client(member)
    api_client(admin).patch("/api/v1/users/member/", {"enabled": False})
    assert sign_in(Client(), "member") == 200
    api_client(admin).patch("/api/v1/users/member/", {"enabled": True})
    assert not signed_in(client)
    assert api.get("/api/v1/me/").status_code == 401
    assert sign_in(client, "member") == 302
