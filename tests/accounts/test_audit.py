import re
from pathlib import Path

import pytest
from django.apps import apps
from django.test import Client
from django.utils.html import strip_tags
from playwright.sync_api import expect

from accounts.audit_words import action_words
from accounts.models import AuditEntry
from core.variables import MASK
from jobs.models import Job
from tests.factories import PASSWORD, api_client
from tests.harness.console import ROOT
from tests.pools.factories import make_pool

MEMBERS = "/api/v1/workspaces/vision/members/"


@pytest.fixture
def api(admin):
    return api_client(admin)


@pytest.fixture
def rows(client, admin):
    """The text of each row of an audit page."""
    client.force_login(admin)
    AuditEntry.objects.all().delete()

    def read(url="/audit/", language="en", **query):
        page = client.get(url, query_params=query or None, headers={"Accept-Language": language}).text
        return [
            " ".join(strip_tags(row).split()) for row in re.findall(r"<tr>(.*?)</tr>", page, re.DOTALL)[1:]
        ]

    return read


def latest_changes(api):
    return api.get("/api/v1/audit/").json()["results"][0]["changes"]


def test_a_change_has_its_old_and_new_values_in_the_pages_words(api, rows, member):
    api.patch(
        "/api/v1/users/member/", {"enabled": False, "email": "m@example.com", "password": "a long phrase"}
    )
    assert latest_changes(api) == [
        {"field": "email", "old": "", "new": "m@example.com"},
        {"field": "enabled", "old": True, "new": False},
        {"field": "password", "old": MASK, "new": MASK},
    ]
    api.patch(f"{MEMBERS}member/", {"role": "viewer"})
    role, user = rows()
    assert "Role: Member → Viewer" in role and "Enabled: Yes → No" in user
    assert not re.search(r"is_active|user\.update", user)
    role, user = rows(language="zh-CN")
    assert "角色: 成员 → " in role and "是 → 否" in user


def test_variables_are_listed_by_name_and_no_secret_is_kept(api, vision):
    api.patch("/api/v1/workspaces/vision/", {"env": {"A": "1"}, "secret_env": {"NEW": "hf_typed"}})
    assert latest_changes(api) == [
        {"field": "env", "key": "A", "old": None, "new": "1"},
        {"field": "secret_env", "key": "HF_TOKEN", "old": MASK, "new": None},
        {"field": "secret_env", "key": "NEW", "old": None, "new": MASK},
    ]
    make_pool(secret_env={"KEY": "hf_old"})
    api.patch("/api/v1/pools/gpu/", {"secret_env": {"KEY": "hf_new"}})
    assert latest_changes(api) == [{"field": "secret_env", "key": "KEY", "old": MASK, "new": MASK}]
    assert "hf_" not in str(list(AuditEntry.objects.values()))


def test_a_pools_changes_read_as_they_were_typed(api, rows, vision):
    make_pool(images=["kept:1", "old:1"])
    api.post("/api/v1/pools/gpu/flavors/", {"name": "small", "memory": "1Gi"})
    api.patch("/api/v1/pools/gpu/flavors/small/", {"memory": "64Gi", "cpu": 0.5})
    changed = {"images": ["kept:1", "new:1"], "max_retention_seconds": 7200, "gang": "kueue"}
    api.patch("/api/v1/pools/gpu/", changed | {"workspaces": ["vision"]})
    api.patch("/api/v1/pools/gpu/", changed)
    api.patch("/api/v1/pools/gpu/grants/vision/", {"card_quota": 8})
    grant, pool, flavor, _created = rows()
    assert "gpu/vision" in grant and "Accelerator quota: – → 8" in grant
    for text in (
        "Image catalogue: − old:1 + new:1",
        "1 d 0 h → 2 h 0 min",
        "→ Kueue",
        "Workspaces: + vision",
    ):
        assert text in pool
    assert "CPU: 0 → 500m" in flavor and "Memory: 1Gi → 64Gi" in flavor


@pytest.mark.parametrize("noun", ["pool", "flavor", "storage", "grant", "federation", "profile", "workspace"])
def test_every_setting_has_a_chinese_name(rows, noun):
    model = apps.get_model("accounts" if noun == "workspace" else "pools", noun)
    fields = [field for field in (*model._meta.fields, *model._meta.many_to_many) if field.editable]
    changes = [{"field": field.name} for field in fields if field.name not in ("id", "pool", "members")]
    AuditEntry.objects.create(username="图", action=f"{noun}.update", target="图", changes=changes)
    [row] = rows(language="zh-CN")
    assert set(re.findall("[A-Za-z]+", row)) <= {"UTC", "CPU", "NFS", "Key", "Secret", "Access", "root", "CA"}


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("Removed", ["member.remove"]),
        ("移除", ["member.remove"]),
        (" removed  a MEMBER lead", ["member.remove"]),
        ("removed nobody", []),
        ("highest priority", ["workspace.update"]),
        ("优先级", ["workspace.update"]),
        ("图像", ["workspace.update"]),
        ("工作空间管理员", ["member.remove"]),
        ("workspace.update", ["workspace.update"]),
    ],
)
def test_the_words_on_the_screen_find_their_entries(api, lead, text, actions):
    api.delete(f"{MEMBERS}lead/")
    api.patch("/api/v1/workspaces/vision/", {"max_priority": 3, "description": "图像"})
    assert [entry["action"] for entry in api.get("/api/v1/audit/", {"q": text}).json()["results"]] == actions


def test_a_users_activity_has_what_they_did_and_what_was_done_to_them_under_any_name(
    api, client, rows, member, lead
):
    Job.objects.create(id="abcdefghij", name="theirs", workspace=member.workspaces.get(), owner=member)
    Client().force_login(member)
    client.post("/jobs/abcdefghij/stop/")
    api.delete(f"{MEMBERS}member/")
    api.delete(f"{MEMBERS}lead/")
    api.patch("/api/v1/users/member/", {"username": "renamed"})
    activity = re.search(r'href="(/audit/\?[^"]+)"', client.get(member.get_absolute_url()).text)[1]
    done = ["Changed a user", "Removed a member", "Stopped a job", "Signed in"]
    assert all(words in row for words, row in zip(done, rows(activity), strict=True))
    assert [entry["action"] for entry in api.get("/api/v1/audit/?user=member").json()["results"]] == [
        "user.sign_in"
    ]


def test_a_lockout_is_recorded_once_and_a_name_that_may_be_a_password_is_not(rows, member):
    for name in ("Member", PASSWORD):
        for _ in range(7):
            Client().post("/login/", {"username": name, "password": "wrong"}, REMOTE_ADDR="192.0.2.7")
    [row] = rows()
    assert re.search("Paused sign-in after wrong passwords member 192.0.2.7", row)


def test_every_action_in_the_source_has_words():
    sources = [path for app in ("accounts", "jobs", "pools", "portal") for path in (ROOT / app).rglob("*.py")]
    calls = re.findall(r'audit\.record\(\s*[\w.]+,\s*"([\w.]+)"', "".join(map(Path.read_text, sources)))
    assert "pool.take_over" in calls
    assert [action for action in calls if action_words(action) == action] == []


def test_on_a_phone_the_action_and_target_are_on_the_screen(console, page):
    console.post("workspaces/", {"name": "narrow", "description": "x" * 200})
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/audit/?q=narrow")
    for text in ("Created a workspace", "x" * 200):
        expect(page.get_by_text(text)).to_be_in_viewport(ratio=1)
