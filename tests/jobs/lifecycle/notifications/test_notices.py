from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone, translation

from jobs.lifecycle.notifications import addresses, outbox, services
from jobs.models import Job
from jobs.models.notifications import Channel, Notice
from tests.factories import make_admin, make_user, make_workspace


@pytest.fixture
def job(db):
    workspace = make_workspace()
    owner = make_user("owner", workspace, email="owner@example.com")
    return Job.objects.create(id="abcdefghij", name="图像 <b>@channel", workspace=workspace, owner=owner)


@pytest.fixture
def subscribe(client, job):
    def run(url, *occasions):
        channel = Channel(name="room")
        services.set_url(channel, url)
        channel.save()
        client.force_login(job.owner)
        client.post("/account/notifications/", {f"channel-{channel.pk}": occasions})

    return run


def happen(job, *events):
    for event in events:
        outbox.notify(job, event)
    for notice in Notice.objects.all():
        outbox.deliver(notice.pk)


def test_a_chosen_event_is_sent_once_with_a_link_and_mentions_nobody(job, subscribe, webhook, settings):
    subscribe(webhook.url, "hung")
    happen(job, "finished", "hung", "hung")
    happen(job, "hung")
    [message] = webhook.received
    assert (message["title"], message["type"]) == ("Job hung: 图像 <\u200bb>@\u200bchannel", "warning")
    assert message["message"].endswith(f"{settings.PUBLIC_URL}/jobs/abcdefghij/")


def test_a_message_is_in_the_language_in_which_it_was_asked_for(job, subscribe, webhook, client, settings):
    client.cookies[settings.LANGUAGE_COOKIE_NAME] = "zh-hans"
    with translation.override("en"):  # The request leaves its own language active.
        subscribe(webhook.url, "finished")
        expected = outbox.title(job, "finished")
    happen(Job.objects.get(), "finished")
    assert webhook.received[0]["title"] == services.defused(expected)
    assert "Job" not in expected


def test_mail_goes_to_the_owner_alone_and_the_name_stays_text(job, subscribe, mail_server):
    subscribe(f"{mail_server.url}?from=trainshed@example.com&to=admin@example.com", "finished")
    happen(job, "finished")
    [(recipients, message)] = mail_server.received
    assert (recipients, message["Subject"]) == (["owner@example.com"], "Job succeeded: 图像 <b>@channel")
    assert "<b>" not in message.get_body().get_content()


def test_a_refused_message_is_tried_again_later_and_no_redirect_is_followed(job, subscribe, webhook):
    subscribe(f"{webhook.url}?redirect=yes", "finished")
    webhook.status = 307
    happen(job, "finished")
    happen(job)
    assert len(webhook.received) == 1
    assert "307" in Channel.objects.get().problem
    webhook.status = 200
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        happen(job)
    assert (len(webhook.received), Notice.objects.get().due_at, Channel.objects.get().problem) == (
        2,
        None,
        "",
    )


def test_a_dead_channel_is_given_up_on(job, subscribe, webhook):
    subscribe(webhook.url, "finished")
    webhook.status = 500
    for day in range(outbox.MAX_TRIES + 2):
        with time_machine.travel(timezone.now() + timedelta(days=day)):
            happen(job, "finished")
    assert len(webhook.received) == outbox.MAX_TRIES


def test_an_owner_who_left_the_workspace_hears_nothing(job, subscribe, webhook):
    subscribe(webhook.url, "finished")
    job.owner.memberships.all().delete()
    happen(job, "finished")
    assert (webhook.received, Notice.objects.get().due_at) == ([], None)


def test_a_channels_url_is_checked_tested_and_never_shown(client, db, webhook):
    client.force_login(make_admin())
    refused = client.post("/channels/new/", {"name": "room", "address": "nonsense://hunter2"})
    assert list(refused.context["form"].errors) == ["address"]
    client.post("/channels/new/", {"name": "room", "address": f" {webhook.url}/hunter2 "})
    page = f"/channels/{Channel.objects.get().pk}/"
    client.post(page, {"name": "renamed"})
    webhook.status = 500
    tried = client.post(f"{page}test/", follow=True)
    assert "Failing" in tried.text and len(webhook.received) == 1
    with connection.cursor() as cursor:
        cursor.execute("select * from jobs_channel")
        assert "hunter2" not in refused.text + tried.text + client.get(page).text + str(cursor.fetchall())


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://hooks.slack.com/services/T000000/B000000/abcdefghijklmnop", "Slack"),
        ("dingtalk://SEC0123@abcdef0123", "DingTalk"),
        ("feishu://abcdef01-2345", "Feishu"),
    ],
)
def test_the_suggested_chat_addresses_are_understood(url, service):
    assert str(addresses.url_to_service(url).service_name) == service


def test_a_real_failure_reaches_the_webhook_with_its_cause(console, webhook, eventually):
    browser = console.session("admin", console.password)
    csrf = {"X-CSRFToken": browser.cookies["csrftoken"]}
    browser.post("/channels/new/", data={"name": "room", "address": webhook.url}, headers=csrf)
    browser.post("/account/notifications/", data={"channel-1": "failed"}, headers=csrf)
    command = "echo \"ModuleNotFoundError: No module named 'nightly'\"; exit 1"
    job_id = console.submit(
        {"name": "night", "kind": "single", "tasks": [{"pool": "local", "command": command}]}
    )
    [message] = eventually(lambda: [each for each in webhook.received if job_id in each["message"]])
    browser.post("/channels/1/delete/", headers=csrf)
    assert message["title"] == "Job failed: night"
    assert "nightly" in message["message"]
