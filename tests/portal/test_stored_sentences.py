"""What a process stores for later readers: our sentences follow the reader, and other text stays whole."""

import json
import os
import socket
import subprocess
import sys

import pytest
from django.utils import translation

from core.languages import gettext, in_every_language, in_readers_language
from jobs.admission.admitter import admit
from jobs.lifecycle.drivers.pod_status import pod_to_status
from jobs.lifecycle.notifications import services
from jobs.models import Channel
from jobs.models.reasons import Reason, because
from jobs.models.why import Why
from jobs.submission import actions
from pools.kube.errors import from_response
from pools.monitor import record_health
from tests.factories import api_client, make_admin, make_workspace
from tests.jobs.planning.plans import task
from tests.pools.factories import make_node, make_pool

CHINESE = {"Accept-Language": "zh-CN"}


def in_both(read):
    with translation.override("en"):
        english = read()
    with translation.override("zh-hans"):
        return english, read()


def test_a_quoted_sentence_of_ours_is_translated_too_and_a_value_is_not():
    inner = gettext("Nothing is listening at %(host)s.") % {"host": "Failed 100%s"}
    with translation.override("zh-hans"):
        stored = in_every_language(gettext("Not checked: %(reason)s") % {"reason": inner})
    english, chinese = in_both(lambda: in_readers_language(stored))
    assert english == "Not checked: Nothing is listening at Failed 100%s."
    assert chinese.endswith("Failed 100%s 上没有服务在监听。")


@pytest.mark.parametrize("text", ["", "Failed", "Nothing is listening at h.", "a\x1ezh-hans b", "\x1ea\nb"])
def test_other_text_is_shown_whole_even_if_it_reads_like_ours(text):
    assert in_both(lambda: in_readers_language(in_every_language(text))) == (text, text)


def test_a_value_cannot_end_its_sentence():
    stored = in_every_language(gettext("Nothing is listening at %(host)s.") % {"host": "a\x1een b"})
    assert in_both(lambda: in_readers_language(stored))[0] == "Nothing is listening at a en b."


def test_a_pools_problem_follows_the_reader(client, db):
    pool, admin = make_pool(), make_admin()
    record_health(pool, from_response(503, b""))
    api = api_client(admin)
    assert api.get("/api/v1/pools/gpu/").json()["problem"] == "The cluster is not ready to answer (HTTP 503)."
    assert (
        api.get("/api/v1/pools/gpu/", headers=CHINESE).json()["problem"] == "集群暂时无法响应（HTTP 503）。"
    )
    client.force_login(admin)
    page = client.get("/pools/gpu/", headers=CHINESE).text
    assert "集群暂时无法响应" in page and "not ready to answer" not in page


def test_a_channels_problem_follows_the_reader_into_the_audit_log(client, db):
    channel, admin = Channel(name="room"), make_admin()
    client.force_login(admin)
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        services.set_url(channel, f"http://127.0.0.1:{never_listening.getsockname()[1]}/")
        channel.save()
        client.post(f"/channels/{channel.pk}/test/", headers=CHINESE)
    english, chinese = in_both(lambda: translation.gettext("Nothing is listening at this address."))
    for url in ("/channels/", f"/audit/?q={chinese[:4]}"):
        assert chinese in client.get(url, headers=CHINESE).text
        page = client.get(url).text
        assert english in page and chinese not in page
    assert api_client(admin).get("/api/v1/audit/?action=channel").json()["results"][0]["detail"] == english


def test_a_refusal_by_admission_follows_the_reader(db):
    team = make_workspace()
    make_pool("gpu", [team], [make_node()])
    spec = {"name": "j", "kind": "single", "tasks": [task("gpu", instances=1)]}
    job = actions.submit(make_admin(workspace=team), spec)
    job.owner.is_active = False
    job.owner.save()
    admit()
    job.refresh_from_db()
    english, chinese = in_both(lambda: because(Why.INVALID, message=job.refusal).sentence)
    assert english.endswith("Its owner, admin, may no longer run jobs in workspace default.")
    assert "admin" in chinese and "owner" not in chinese


def reason_of_fetch(result):
    ended = {"name": "code", "state": {"terminated": {"exitCode": 1, "message": result}}}
    pod = {
        "metadata": {"name": "main", "uid": "1"},
        "spec": {"containers": [{"name": "main"}]},
        "status": {"phase": "Failed", "initContainerStatuses": [ended]},
    }
    return pod_to_status(pod, "main").why


def test_the_fetchers_failure_follows_the_reader(tmp_path):
    result = tmp_path / "result"
    env = {"CODE_SOURCE": "100%s", "CODE_FOLDER": str(tmp_path / "code"), "CODE_RESULT_FILE": str(result)}
    done = subprocess.run(
        [sys.executable, "-m", "jobs.runtime.fetch"], env=os.environ | env, capture_output=True
    )
    why = reason_of_fetch(result.read_text())
    english, chinese = in_both(lambda: why.sentence)
    assert english == f"main could not be prepared: {done.stdout.decode().strip()}"
    assert "“100%s”" in chinese and "tools image" not in chinese


@pytest.mark.parametrize(
    "result",
    [
        "The repository https://h/r has no branch, tag or commit “v2”.",
        "[1]",
        json.dumps({"message": "%(a)s", "values": {}}),
        json.dumps({"message": "%(a)999999s", "values": {"a": 1}}),
    ],
)
def test_what_an_older_fetcher_or_a_program_leaves_is_shown_as_it_is(result):
    assert all(sentence.endswith(result) for sentence in in_both(lambda: reason_of_fetch(result).sentence))


def test_a_reason_that_was_stored_without_a_unit_says_accelerator():
    why = Reason(Why.WORKSPACE_QUOTA, {"pool": "p", "quota": 8, "held": 8, "cards": 2})
    english, chinese = in_both(lambda: why.sentence)
    assert "8 of 8 accelerators are in use" in english and "加速卡" in chinese
