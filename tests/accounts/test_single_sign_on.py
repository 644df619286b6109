import threading

import httpx
import pytest

from accounts.models import Role
from accounts.sso.groups import set_group_role
from accounts.sso.identity import claims_to_user
from tests.accounts.provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.factories import api_client


def roles(user):
    return dict(user.memberships.values_list("workspace__name", "role"))


def test_roles_follow_the_groups_at_each_sign_in_and_when_a_rule_changes(admin, vision):
    set_group_role(admin, vision, "Staff", Role.VIEWER)
    set_group_role(admin, vision, "leads", Role.ADMIN)
    user = claims_to_user("1", {"groups": ["staff", "LEADS"]})
    assert roles(user) == {"vision": Role.ADMIN}
    assert api_client(admin).delete(f"/api/v1/workspaces/vision/members/{user}/").status_code == 400
    assert roles(claims_to_user("1", {"groups": "staff"})) == {"vision": Role.VIEWER}
    set_group_role(admin, vision, "staff", None)
    assert roles(user) == {}


def test_a_role_set_by_hand_stays(admin, vision):
    set_group_role(admin, vision, "staff", Role.VIEWER)
    user = claims_to_user("1", {"groups": ["staff"]})
    api_client(admin).post(
        "/api/v1/workspaces/vision/members/", {"username": user.username, "role": "member"}
    )
    assert roles(claims_to_user("1", {})) == {"vision": Role.MEMBER}


def test_a_claimed_name_takes_over_no_account_and_strangers_and_disabled_users_stay_out(admin, vision):
    set_group_role(admin, vision, "staff", Role.MEMBER)
    assert claims_to_user("1", {"preferred_username": "stranger", "groups": ["other"]}) is None
    user = claims_to_user("2", {"preferred_username": "Admin", "groups": ["staff"]})
    assert (user.username, user.is_superuser, user.has_usable_password()) == ("Admin-2", False, False)
    api_client(admin).patch("/api/v1/users/Admin-2/", {"enabled": False})
    assert claims_to_user("2", {"groups": ["staff"]}) is None


@pytest.fixture
def provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        yield provider
        provider.shutdown()


def test_signing_in_through_a_provider(start_console, provider):
    client = {"TRAINSHED_OIDC_CLIENT_ID": CLIENT_ID, "TRAINSHED_OIDC_CLIENT_SECRET": CLIENT_SECRET}
    console = start_console(TRAINSHED_OIDC_URL=provider.url, TRAINSHED_OIDC_NAME="Campus", **client)

    def sign_in(then="/api/v1/me/"):
        with httpx.Client(
            base_url=console.url, follow_redirects=True, trust_env=False, timeout=60
        ) as browser:
            assert "Continue with Campus" in browser.get("/login/").text
            return browser.post(
                "/sso/", data={"csrfmiddlewaretoken": browser.cookies["csrftoken"], "next": then}
            )

    provider.claims = {"sub": "42", "preferred_username": "new", "name": "图像", "groups": ["staff"]}
    assert "none of your groups has a workspace" in sign_in().text
    admin = console.session()
    rule = {"group": "staff", "role": Role.MEMBER.value, "csrfmiddlewaretoken": admin.cookies["csrftoken"]}
    assert "Remove staff?" in admin.post("/workspaces/default/groups/", data=rule, follow_redirects=True).text
    me = sign_in().json()
    assert (me["username"], me["full_name"]) == ("new", "图像")
    assert me["workspaces"] == [{"workspace": "default", "role": "member"}]
    assert sign_in(then="").url == f"{console.url}/"

    assert (
        console.api.get(f"{console.url}/sso/callback/?code=once&state=guessed").headers["Location"]
        == "/login/"
    )
    provider.audience = "another-application"
    assert "did not complete" in sign_in().text
    provider.down = True
    assert "did not complete" in sign_in().text
