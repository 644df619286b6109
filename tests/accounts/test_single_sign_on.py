import re
import threading
from contextlib import ExitStack, closing
from datetime import timedelta
from functools import partial
from itertools import count

import httpx
import pytest
import time_machine
from django.utils import timezone
from playwright.sync_api import expect

from accounts.models import Role
from accounts.sso.groups import set_group_role
from accounts.sso.identity import claims_to_user
from jobs import tasks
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


def test_the_tokens_of_someone_who_stays_away_for_a_week_wait_for_their_next_sign_in(admin, vision):
    set_group_role(admin, vision, "staff", Role.MEMBER)
    api = api_client(claims_to_user("1", {"groups": ["staff"]}))
    with time_machine.travel(timezone.now() + timedelta(days=6)):
        assert api.get("/api/v1/me/").status_code == 200
    with time_machine.travel(timezone.now() + timedelta(days=8)):
        refused = api.get("/api/v1/me/")
        assert refused.status_code == 401 and "Sign in to the console" in refused.text
        assert api_client(admin).get("/api/v1/me/").status_code == 200
        claims_to_user("1", {"groups": ["staff"]})
        assert api.get("/api/v1/me/").status_code == 200


def test_the_sessions_of_someone_who_stays_away_end_too(client, admin, vision):
    set_group_role(admin, vision, "staff", Role.MEMBER)
    client.force_login(claims_to_user("1", {"groups": ["staff"]}))
    for days, status in ((6, 200), (8, 302)):
        with time_machine.travel(timezone.now() + timedelta(days=days)):
            tasks.recheck_sso_users()
            assert client.get("/account/").status_code == status


@pytest.fixture
def start_provider():
    def start():
        provider = stack.enter_context(Provider())
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(provider.shutdown)
        return provider

    with ExitStack() as stack:
        yield start


@pytest.fixture
def provider(start_provider):
    return start_provider()


@pytest.fixture
def console(start_console, provider):
    client = {"TRAINSHED_OIDC_CLIENT_ID": CLIENT_ID, "TRAINSHED_OIDC_CLIENT_SECRET": CLIENT_SECRET}
    return start_console(TRAINSHED_OIDC_URL=provider.url, TRAINSHED_OIDC_NAME="Campus", **client)


def let_in(console, group):
    with closing(console.session()) as admin:
        rule = {"group": group, "role": Role.MEMBER.value, "csrfmiddlewaretoken": admin.cookies["csrftoken"]}
        assert (
            f"Remove {group}?"
            in admin.post("/workspaces/default/groups/", data=rule, follow_redirects=True).text
        )


@pytest.fixture
def visitor(console):
    with httpx.Client(base_url=console.url, follow_redirects=True, trust_env=False, timeout=60) as client:
        yield client


def sign_in_with(visitor, then="/api/v1/me/"):
    visitor.cookies.clear()
    assert "Continue with Campus" in visitor.get("/login/").text
    reply = visitor.post("/sso/", data={"csrfmiddlewaretoken": visitor.cookies["csrftoken"], "next": then})
    return visitor.get(reply.headers["Refresh"].partition("url=")[2]) if "Refresh" in reply.headers else reply


def test_a_browser_signs_in_through_a_provider_that_redirects_onward(
    console, provider, start_provider, browser
):
    provider.onward = start_provider()
    provider.claims = {"sub": "42", "preferred_username": "new", "groups": ["staff"]}
    let_in(console, "staff")
    with closing(browser.new_page()) as page:
        reply = page.goto(f"{console.url}/account/tokens/")
        assert "form-action 'self'" in reply.headers["content-security-policy"].split("; ")
        page.get_by_role("button", name="Continue with Campus").click()
        page.get_by_role("link", name="It is me").click()
        page.wait_for_url(f"{console.url}/account/tokens/")
        expect(page.get_by_text("No tokens yet")).to_be_visible()


AN_HOUR_LATER = """
from datetime import timedelta
import time_machine
from django.utils import timezone
from jobs.tasks import recheck_sso_users
with time_machine.travel(timezone.now() + timedelta(hours={hours})):
    recheck_sso_users()
"""


def test_someone_removed_at_the_provider_loses_their_roles_tokens_and_sessions(console, provider, visitor):
    provider.scopes = ["openid", "offline_access"]
    provider.claims = {"sub": "42", "preferred_username": "new", "groups": ["staff"]}
    let_in(console, "staff")
    sign_in_with(visitor)
    form = {"name": "for ever", "days": "", "csrfmiddlewaretoken": visitor.cookies["csrftoken"]}
    api = console.client(re.search(r"tsh_[\w-]+", visitor.post("/account/tokens/", data=form).text)[0])
    hours = count(1)

    def me_an_hour_later():
        console.shell(AN_HOUR_LATER.format(hours=next(hours)))
        return api.get("me/")

    provider.down = True
    assert me_an_hour_later().json()["workspaces"] == [{"workspace": "default", "role": "member"}]
    provider.down, provider.claims["groups"] = False, []
    assert me_an_hour_later().json()["workspaces"] == []
    assert me_an_hour_later().status_code == 200
    provider.refresh_token = None
    assert me_an_hour_later().status_code == 401
    assert visitor.get("/account/").url.path == "/login/"
    assert console.api.get("audit/?action=user.unconfirmed").json()["results"][0]["target"] == "new"


def test_signing_in_through_a_provider(console, provider, visitor):
    sign_in = partial(sign_in_with, visitor)
    provider.claims = {"sub": "42", "preferred_username": "new", "name": "图像", "groups": ["staff"]}
    assert "none of your groups has a workspace" in sign_in().text
    let_in(console, "staff")
    me = sign_in().json()
    assert (me["username"], me["full_name"]) == ("new", "图像")
    assert me["workspaces"] == [{"workspace": "default", "role": "member"}]
    assert "offline_access" not in provider.scope
    assert sign_in(then="").url == f"{console.url}/"

    assert (
        console.api.get(f"{console.url}/sso/callback/?code=once&state=guessed").headers["Location"]
        == "/login/"
    )
    provider.audience = "another-application"
    assert "did not complete" in sign_in().text
    provider.down = True
    assert "did not complete" in sign_in().text
