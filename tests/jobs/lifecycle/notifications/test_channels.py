"""Each kind of channel, from the typed address to a receiver on loopback."""

import base64
import hmac
import json
import socket
from urllib.parse import parse_qsl, urlsplit

import pytest
from apprise.plugins.dingtalk import NotifyDingTalk
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.slack import NotifySlack

from accounts.models import AuditEntry
from jobs.models.notifications import Channel
from tests.factories import make_user

CHINESE = {"Accept-Language": "zh-CN"}
SLACK = "https://hooks.slack.com/services/T000000/B000000/abcdefghijklmnop"


@pytest.fixture
def try_out(client, db):
    """Adds a channel and sends a test. Returns the page that follows."""
    client.force_login(make_user("admin", is_superuser=True, email="admin@example.com"))

    def run(address, headers=None):
        assert client.post("/channels/new/", {"name": "room", "address": address}).status_code == 302
        return client.post(f"/channels/{Channel.objects.get().pk}/test/", follow=True, headers=headers).text

    return run


@pytest.fixture
def web(webhook):
    return webhook.url.replace("json", "http")


@pytest.fixture(autouse=True)
def chat_services_on_loopback(web, monkeypatch):
    for service, setting, host in [
        (NotifySlack, "webhook_url", "hooks.slack.com"),
        (NotifyDingTalk, "notify_url", "oapi.dingtalk.com"),
        (NotifyFeishu, "notify_url", "open.feishu.cn"),
    ]:
        monkeypatch.setattr(service, setting, getattr(service, setting).replace(f"https://{host}", web))


@pytest.mark.system
def test_a_webhook_may_take_six_seconds(try_out, webhook):
    webhook.delay = 6
    assert "Working" in try_out(webhook.url)
    assert len(webhook.received) == 1


@pytest.mark.parametrize("path", ["/", "/a%2Fb/c:d@e/?sig=a%2Bb%3D&x=1&x=2&format=raw&method=get"])
def test_a_plain_web_address_is_called_as_it_was_typed(try_out, webhook, web, path):
    assert "Working" in try_out(" " + web.replace("http://", "HTTP://bot:p%40ss@") + path)
    [request], [message] = webhook.requests, webhook.received
    assert (request.path, message["title"]) == (path, "A test from Trainshed")
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"bot:p@ss").decode()


def test_an_https_address_is_called_over_tls(try_out, web):
    assert "does not offer TLS" in try_out(web.replace("http", "https"))


def test_slack(try_out, webhook):
    webhook.answer = b"ok"
    assert "Working" in try_out(SLACK)
    assert webhook.requests[0].path == urlsplit(SLACK).path
    assert "This channel works." in json.dumps(webhook.received[0])


@pytest.mark.parametrize(
    "address",
    ["dingtalk://SEC0123@abc123", "https://oapi.dingtalk.com/robot/send?access_token=abc123&secret=SEC0123"],
)
def test_dingtalk_gets_a_signed_message(try_out, webhook, address):
    webhook.answer = b'{"errcode": 0, "errmsg": "ok"}'
    assert "Working" in try_out(address)
    query = dict(parse_qsl(urlsplit(webhook.requests[0].path).query))
    signature = hmac.digest(b"SEC0123", f"{query['timestamp']}\nSEC0123".encode(), "sha256")
    assert (query["access_token"], query["sign"]) == ("abc123", base64.b64encode(signature).decode())
    assert webhook.received[0]["text"]["content"].startswith("A test from Trainshed")


@pytest.mark.parametrize(
    "address", ["feishu://abc-123", "https://open.feishu.cn/open-apis/bot/v2/hook/abc-123"]
)
def test_feishu(try_out, webhook, address):
    webhook.answer = b'{"code": 0}'
    assert "Working" in try_out(address)
    assert webhook.requests[0].path.startswith("/open-apis/bot/v2/hook/abc-123")
    assert "This channel works." in webhook.received[0]["content"]["text"]


@pytest.mark.parametrize(
    ("address", "answer"),
    [
        ("dingtalk://abc123", {"errcode": 310000, "errmsg": "no keyword"}),
        ("feishu://abc-123", {"code": 310000, "msg": "no keyword"}),
    ],
)
def test_a_refusal_that_comes_with_http_200_is_a_failure(try_out, webhook, address, answer):
    webhook.answer = json.dumps(answer).encode()
    assert "服务拒绝了这条消息：310000 no keyword" in try_out(address, CHINESE)


def test_mail(try_out, mail_server):
    assert "Working" in try_out(f"{mail_server.url}?from=trainshed@example.com")
    [(recipients, message)] = mail_server.received
    assert (recipients, message["Subject"]) == (["admin@example.com"], "A test from Trainshed")


def test_a_mail_servers_refusal_is_told_in_chinese(try_out, mail_server):
    mail_server.status = 550
    assert "邮件服务器拒绝了这条消息（SMTP 550）" in try_out(f"{mail_server.url}?from=a@example.com", CHINESE)


def test_a_failed_test_is_audited_and_each_reader_has_it_in_their_language(try_out, client, webhook):
    webhook.status = 503
    page = try_out(f"{webhook.url}/hunter2", CHINESE)
    assert page.count("服务拒绝了这条消息（HTTP 503）") == 2 and "Failed to send" not in page
    assert "服务拒绝了这条消息（HTTP 503）" in client.get("/audit/?q=测试", headers=CHINESE).text
    for url in ("/channels/", "/audit/"):
        assert "refused the message with HTTP 503" in client.get(url).text
    assert "hunter2" not in str(list(AuditEntry.objects.values()))


@pytest.mark.parametrize("address", ["json://{}/hunter2", "mailto://{}?from=a@example.com"])
def test_a_closed_port_is_named_as_that(try_out, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        page = try_out(address.format(f"127.0.0.1:{closed.getsockname()[1]}"))
    assert "Nothing is listening" in page and "hunter2" not in page


def test_no_address_reaches_the_servers_log(console, webhook):
    browser = console.session("admin", console.password)
    csrf = {"X-CSRFToken": browser.cookies["csrftoken"]}
    for address in [
        "hooks.example.com/swordfish",
        "nonsense://hooks.example.com/swordfish",
        "http://[swordfish",
        "https://example.com:swordfish/",
        "dingtalk://swordfish_",
        "feishu://sword.fish/swordfish",
        "slack://swordfish",
        "mailtos://user:swordfish@",
    ]:
        reply = browser.post("/channels/new/", data={"name": "room", "address": address}, headers=csrf)
        assert "is not understood" in reply.text, address
    assert "swordfish" not in console.output
