import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.models import AuditEntry, Role, User, Workspace
from jobs.models import Job
from pools.bootstrap import ensure_local_pool
from pools.models import Grant, Pool
from tests.factories import api_client, make_user, make_workspace


def fields_at_fault(response):
    assert response.status_code == 400
    return {error["field"] for error in response.json()["errors"]}


def test_an_admin_builds_a_team_from_the_pages(client, admin):
    client.force_login(admin)
    assert (
        client.post("/workspaces/-/new/", {"name": " Speech ", "max_priority": 5}, follow=True).status_code
        == 200
    )
    speech = Workspace.objects.get(name="speech")
    user = {
        "username": "new",
        "password": "a long enough phrase",
        "workspace": speech.pk,
        "role": Role.VIEWER,
    }
    assert "new can now sign in" in client.post("/users/new/", user, follow=True).text
    client.post("/workspaces/speech/", {"username": " NEW", "role": Role.ADMIN})
    assert speech.memberships.get().role == Role.ADMIN
    client.post(f"/workspaces/speech/members/{speech.members.get().pk}/remove/")
    assert [
        entry["action"]
        for entry in api_client(admin).get("/api/v1/audit/?workspace=speech").json()["results"]
    ] == [
        "member.remove",
        "member.update",
        "member.add",
        "workspace.create",
    ]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"password": "123"}, "password"),
        ({"username": "ADMIN"}, "username"),
        ({"username": "a b"}, "username"),
    ],
)
def test_a_refused_user_has_the_error_beside_its_field_and_is_not_half_saved(
    client, admin, vision, change, field
):
    user = {"username": "new", "password": "a long enough phrase", "workspace": vision.pk, "role": 2} | change
    client.force_login(admin)
    assert list(client.post("/users/new/", user).context["form"].errors) == [field]
    assert fields_at_fault(api_client(admin).post("/api/v1/users/", user)) == {field}
    assert list(User.objects.all()) == [admin]


def test_a_site_admin_cannot_lock_themselves_out(client, admin):
    api = api_client(admin)
    assert api.patch("/api/v1/users/admin/", {"enabled": False}).status_code == 400
    assert api.patch("/api/v1/users/admin/", {"site_admin": False}).status_code == 400
    assert api.delete("/api/v1/users/admin/").status_code == 400
    client.force_login(admin)
    edit = {"username": "admin", "password": "a long enough phrase", "is_active": "on", "is_superuser": "on"}
    assert "The user is saved" in client.post(admin.get_absolute_url(), edit, follow=True).text


def test_a_user_or_a_workspace_with_jobs_is_not_deleted(admin, member, vision):
    job = Job.objects.create(id="abcdefghij", workspace=vision, owner=member)
    api, urls = api_client(admin), ["/api/v1/users/member/", "/api/v1/workspaces/vision/"]
    assert [api.delete(url).status_code for url in urls] == [400, 400]
    job.delete()
    assert [api.delete(url).status_code for url in urls] == [204, 204]


def test_a_workspace_admin_manages_members_and_variables_but_not_the_priority_cap(lead, member, vision):
    api, url = api_client(lead), "/api/v1/workspaces/vision/"
    assert api.patch(url, {"env": {"HF_ENDPOINT": "https://mirror.example"}}).status_code == 200
    assert api.patch(url, {"max_priority": 9}).status_code == 403
    assert fields_at_fault(api.patch(url, {"name": "other"})) == {"name"}
    assert fields_at_fault(api.patch(url, {"env": {"HF_TOKEN": "plain"}})) == {"env"}
    assert fields_at_fault(api.post(f"{url}members/", {"username": "nobody"})) == {"username"}
    assert (
        api_client(member).post(f"{url}members/", {"username": "member", "role": "admin"}).status_code == 403
    )
    assert api.post(f"{url}members/", {"username": "member", "role": "Viewer"}).json()["role"] == "viewer"
    assert api.delete(f"{url}members/member/").status_code == 204
    assert api.get(f"{url}members/").json() == {
        "next": None,
        "results": [{"username": "lead", "role": "admin"}],
    }


def test_only_a_site_admin_sets_variables_that_would_reach_the_local_pool(client, admin, lead, vision):
    ensure_local_pool()
    Grant.objects.create(pool=Pool.objects.get(name="local"), workspace=vision)
    change = {"env": {"BASH_ENV": "/tmp/start"}}
    assert api_client(lead).patch("/api/v1/workspaces/vision/", change).status_code == 403
    client.force_login(lead)
    client.post("/workspaces/vision/settings/", {"description": "Images", "env": "BASH_ENV=/tmp/start"})
    vision.refresh_from_db()
    assert (vision.description, vision.env, vision.secret_env) == ("Images", {}, {"HF_TOKEN": "hf_stored"})
    assert api_client(admin).patch("/api/v1/workspaces/vision/", change).status_code == 200


def test_a_workspace_admin_reads_the_audit_log_of_that_workspace_only(client, admin, lead, member):
    api_client(admin).post("/api/v1/workspaces/", {"name": "elsewhere"})
    api_client(admin).patch("/api/v1/workspaces/vision/", {"max_priority": 3})
    client.force_login(lead)
    assert list(client.get("/audit/").context["page"]) == list(AuditEntry.objects.filter(target="vision"))
    assert api_client(member).get("/api/v1/audit/").json()["results"] == []


def test_lists_are_paged_in_order(admin):
    for name in "cab":
        make_workspace(name)
    api = api_client(admin)
    first = api.get("/api/v1/workspaces/?limit=2").json()
    second = api.get(first["next"]).json()
    assert ([row["name"] for row in first["results"] + second["results"]], second["next"]) == (
        list("abc"),
        None,
    )


@pytest.mark.parametrize(
    "url", ["/users/", "/workspaces/", "/workspaces/vision/", "/audit/", "/api/v1/users/"]
)
def test_more_people_take_no_more_queries(client, admin, member, vision, url):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get(url).status_code == 200
        return len(captured)

    client.force_login(admin)
    before = queries()
    for number in range(4):
        api_client(admin).post("/api/v1/workspaces/", {"name": f"team-{number}"})
        make_user(f"user-{number}", vision)
    assert queries() == before
