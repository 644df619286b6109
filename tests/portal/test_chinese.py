import re

import polib
import pytest
from django.conf import settings
from django.utils import translation

from accounts.rewording import reword
from jobs.files.fetch.git import explain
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


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Nothing is listening at 10.0.0.1:6443.", "10.0.0.1:6443 上没有服务在监听。"),
        ("The folder s3://b/100%s/ does not exist, or is empty.", "目录 s3://b/100%s/ 不存在或为空。"),
        (explain("not our ref", "https://h/r", "v2"), "仓库 https://h/r 中没有分支、标签或提交“v2”。"),
        ("The cluster is not ready to answer (HTTP 503).", "集群暂时无法响应（HTTP 503）。"),
        ("Back-off: pulling image", "Back-off: pulling image"),
        ("Failed", "Failed"),
        ("", ""),
    ],
)
def test_a_stored_sentence_of_ours_is_reworded_for_its_reader_and_other_text_is_not(stored, shown):
    with translation.override("zh-hans"):
        assert reword(stored) == shown
    with translation.override("en"):
        assert reword(stored) == stored
