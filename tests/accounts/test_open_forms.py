"""A form that was left open while someone else changed the same thing."""

import pytest
from django.core import signing

from accounts.models import Role, User
from core.variables import MASK
from jobs.models import Job
from jobs.models.notifications import Channel
from tests.factories import api_client, make_admin, make_user
from tests.harness.forms import Tab
from tests.harness.simulation import task

WORKSPACE = "/api/v1/workspaces/vision/"


@pytest.fixture
def pages(client, admin):
    client.force_login(admin)
    return client


@pytest.fixture
def api(admin):
    return api_client(admin)


@pytest.mark.parametrize("taken", ["enabled", "site_admin"])
def test_changing_an_email_address_gives_back_nothing_that_was_taken_meanwhile(pages, api, taken):
    tab = Tab(pages, make_user("bob", is_superuser=True).get_absolute_url(), "email")
    api.patch("/api/v1/users/bob/", {taken: False, "full_name": "Bob"})
    assert tab.save(email="bob@example.com")
    bob = api.get("/api/v1/users/bob/").json()
    assert (bob[taken], bob["full_name"], bob["email"]) == (False, "Bob", "bob@example.com")


def test_a_form_that_came_back_with_an_error_still_writes_only_what_was_changed(pages, api, member):
    tab = Tab(pages, member.get_absolute_url(), "email")
    api.patch("/api/v1/users/member/", {"enabled": False})
    assert not tab.save(full_name="Mem Ber", email="no address")
    assert tab.save(email="member@example.com")
    member.refresh_from_db()
    assert (member.is_active, member.full_name) == (False, "Mem Ber")


def test_what_both_changed_is_shown_first_and_replaced_only_by_saving_again(pages, api, member):
    tab = Tab(pages, member.get_absolute_url(), "email")
    api.patch("/api/v1/users/member/", {"email": "theirs@example.com", "enabled": False})
    assert not tab.save(email="mine@example.com")
    assert "theirs@example.com" in tab.text
    assert User.objects.get(pk=member.pk).email == "theirs@example.com"
    assert tab.save()
    member.refresh_from_db()
    assert (member.email, member.is_active) == ("mine@example.com", False)


def test_a_users_own_form_keeps_what_an_admin_changed(client, api, member):
    client.force_login(member)
    tab = Tab(client, "/account/", "email")
    api.patch("/api/v1/users/member/", {"email": "right@example.com"})
    assert tab.save(full_name="Mem Ber")
    member.refresh_from_db()
    assert (member.full_name, member.email) == ("Mem Ber", "right@example.com")


def test_a_workspaces_variables_are_merged_one_by_one(pages, api, vision):
    api.patch(WORKSPACE, {"env": {"A": "1", "B": "1", "C": "1"}, "description": "two\nlines"})
    tab = Tab(pages, "/workspaces/vision/settings/", "env")
    api.patch(
        WORKSPACE, {"max_priority": 7, "env": {"A": "2", "C": "1", "D": "1"}, "secret_env": {"KEY": "theirs"}}
    )
    assert tab.save(env="A=1\r\nB=1\r\nE=1", secret_env=f"HF_TOKEN={MASK}\r\nOWN=mine")
    vision.refresh_from_db()
    assert (vision.max_priority, vision.description) == (7, "two\nlines")
    assert (vision.env, vision.secret_env) == (
        {"A": "2", "D": "1", "E": "1"},
        {"KEY": "theirs", "OWN": "mine"},
    )


def test_what_a_form_remembers_holds_no_secret(pages, vision):
    tab = Tab(pages, "/workspaces/vision/settings/", "env")
    assert not tab.save(secret_env=f"HF_TOKEN={MASK}\nNEW=hf_typed", max_priority="many")
    remembered = str(signing.loads(tab.values["shown"], salt="shown"))
    assert "HF_TOKEN" in remembered and "hf_" not in remembered


def test_a_role_menu_adds_no_removed_member_back_and_overrides_no_newer_role(pages, api, member, vision):
    tab = Tab(pages, "/workspaces/vision/", "username", "member")
    api.post(f"{WORKSPACE}members/", {"username": "member", "role": "admin"})
    for role in (Role.MEMBER, Role.VIEWER):
        tab.save(role=role.value)
        assert vision.memberships.get().role == Role.ADMIN
    api.delete(f"{WORKSPACE}members/member/")
    tab.save(role=Role.VIEWER.value)
    assert not vision.memberships.exists()
    assert "no longer a member" in pages.get("/workspaces/vision/").text


def test_a_channel_keeps_a_name_that_was_changed_meanwhile(pages):
    Tab(pages, "/channels/new/", "address").save(name="room", address="json://127.0.0.1/old")
    url = f"/channels/{Channel.objects.get().pk}/"
    tab = Tab(pages, url, "address")
    Tab(pages, url, "address").save(name="renamed")
    assert tab.save(address="json://127.0.0.1/new")
    assert list(Channel.objects.values_list("name", "url")) == [("renamed", "json://127.0.0.1/new")]


def test_notification_choices_from_two_tabs_are_both_kept(pages, admin):
    room = Channel.objects.create(name="room")
    admin.subscriptions.create(channel=room, occasion="hung")
    ticks = f"channel-{room.pk}"
    first, second = (Tab(pages, "/account/notifications/", ticks) for _ in range(2))
    assert first.save(**{ticks: ["failed"]})
    admin.subscriptions.create(channel=Channel.objects.create(name="later"), occasion="hung")
    assert second.save(**{ticks: ["hung", "finished"]})
    chosen = set(admin.subscriptions.values_list("channel__name", "occasion"))
    assert chosen == {("room", "failed"), ("room", "finished"), ("later", "hung")}


def test_a_priority_that_was_not_touched_is_not_written_back(sim, gpu, client):
    client.force_login(make_admin("other"))
    _running, waits = (sim.submit(task(instances=2, cards=8)) for _ in range(2))
    sim.run()
    tab, stored = Tab(client, waits.get_absolute_url(), "priority"), Job.objects.filter(pk=waits.pk)
    stored.update(priority=9)
    tab.save()
    assert stored.get().priority == 9
    tab.save(priority=3)
    assert stored.get().priority == 3
