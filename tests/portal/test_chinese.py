import re

import polib
import pytest
from django.conf import settings

from tests.factories import api_client, make_admin, make_workspace

CATALOGS = sorted((settings.ASSETS_DIR / "locale" / "zh_Hans" / "LC_MESSAGES").glob("*.po"))
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[.\d]*[sd]|\{\w+\}|</?\w+")


@pytest.mark.parametrize("catalog", CATALOGS, ids=lambda path: path.stem)
def test_every_message_is_translated_with_its_placeholders(catalog):
    for entry in polib.pofile(str(catalog)):
        assert entry.translated(), entry.msgid
        source, translation = entry.msgid_plural or entry.msgid, entry.msgstr or entry.msgstr_plural[0]
        assert sorted(PLACEHOLDER.findall(translation)) == sorted(PLACEHOLDER.findall(source))


def test_the_switch_turns_the_wizard_chinese_in_the_vendors_terms(client, db):
    assert "简体中文" in client.get("/login/").text
    client.post("/language/", {"language": "zh-hans"})
    client.force_login(make_admin(workspace=make_workspace()))
    page = client.get("/jobs/new/").text
    for term in ("训练作业", "资源池联邦", "实例规格", "启动命令", "运行用户ID", "English"):
        assert term in page


def test_findings_follow_the_requests_language(db):
    reply = api_client(make_admin()).post("/api/v1/jobs/check/", {}, headers={"Accept-Language": "zh-CN"})
    assert reply.json()["errors"][0] == {"field": "name", "message": "此项为必填项。"}


@pytest.mark.parametrize("password", ["x7#k", "password123", "83749201837", "administrator1"])
def test_password_errors_are_chinese(client, db, password):
    admin, chinese = make_admin("administrator"), {"Accept-Language": "zh-CN"}
    reply = api_client(admin).patch("/api/v1/users/administrator/", {"password": password}, headers=chinese)
    client.force_login(admin)
    typed = {"old_password": "wrong", "new_password1": password, "new_password2": password}
    form = client.post("/account/password/", typed, headers=chinese).context["form"]
    messages = [
        reply.json()["errors"][0]["message"],
        *form.errors["old_password"],
        *form.errors["new_password2"],
    ]
    assert not re.search("[A-Za-z]", "".join(messages))
