import pytest

from accounts.models import Role
from accounts.sso.groups import set_group_role
from tests.factories import api_client, make_user
from tests.harness.forms import Tab

MEMBERS = "/api/v1/workspaces/vision/members/"


def role_of(user):
    return user.memberships.values_list("role", flat=True).first()


@pytest.mark.parametrize("given", [{}, {"role": "viewer"}])
def test_the_api_does_not_demote_someone_who_is_added_again(admin, lead, given):
    api = api_client(admin)
    refused = api.post(MEMBERS, {"username": "LEAD"} | given)
    assert (refused.status_code, role_of(lead)) == (400, Role.ADMIN)
    assert "Workspace admin" in refused.text
    assert api.post(MEMBERS, {"username": "lead", "role": "admin"}).status_code == 200
    assert api.patch(f"{MEMBERS}lead/", {}).status_code == 400
    assert api.patch(f"{MEMBERS}lead/", {"role": "Viewer"}).json() == {"username": "lead", "role": "viewer"}


def test_the_page_does_not_demote_someone_who_is_added_again(client, admin, lead):
    client.force_login(admin)
    tab = Tab(client, "/workspaces/vision/", "role")
    assert not tab.save(username="lead")
    assert "lead already has the role" in tab.text and role_of(lead) == Role.ADMIN
    assert Tab(client, "/workspaces/vision/", "username", "lead").save(role=Role.VIEWER.value)
    assert role_of(lead) == Role.VIEWER


def test_adding_a_group_again_does_not_demote_it(client, admin, vision, settings):
    settings.OIDC_URL = "https://id.example.com"
    set_group_role(admin, vision, "leads", Role.ADMIN)
    client.force_login(admin)
    client.post("/workspaces/vision/groups/", {"group": " Leads", "role": Role.VIEWER.value})
    assert vision.group_roles.get().role == Role.ADMIN
    tab = Tab(client, "/workspaces/vision/", "shown_role")
    tab.save(role=Role.MEMBER.value)
    assert vision.group_roles.get().role == Role.MEMBER
    set_group_role(admin, vision, "leads", None)
    tab.save(role=Role.VIEWER.value)
    assert not vision.group_roles.exists()


def test_the_only_admin_can_neither_step_down_nor_leave(client, lead, member, vision):
    make_user("gone", vision, Role.ADMIN, is_active=False)
    client.force_login(lead)
    api = api_client(lead)
    Tab(client, "/workspaces/vision/", "username", "lead").save(role=Role.MEMBER.value)
    assert role_of(lead) == Role.ADMIN
    assert "only admin" in client.post(f"/workspaces/vision/members/{lead.pk}/remove/", follow=True).text
    assert api.patch(f"{MEMBERS}lead/", {"role": "viewer"}).status_code == 400
    assert api.delete(f"{MEMBERS}lead/").status_code == 400
    assert api.patch(f"{MEMBERS}member/", {"role": "admin"}).status_code == 200
    assert api.patch(f"{MEMBERS}lead/", {"role": "viewer"}).status_code == 200
