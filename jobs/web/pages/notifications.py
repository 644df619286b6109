"""A user's choice of notifications, and a site admin's channels."""

from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext, gettext_noop
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import audit
from accounts.access import SignedInRequest, site_admin_required
from core.languages import in_readers_language
from jobs.lifecycle.notifications import services
from jobs.models import Channel
from jobs.web.pages.notification_forms import ChannelForm, SubscriptionsForm

SENT = gettext_noop("The test message was sent.")
EXAMPLES = {
    _("Email"): "mailtos://USER:PASSWORD@smtp.example.com?from=trainshed@example.com",
    "Slack": "https://hooks.slack.com/services/TEAM/BOT/TOKEN",
    _("DingTalk"): "dingtalk://SECRET@ACCESS_TOKEN",
    _("Feishu"): "feishu://TOKEN",
    _("Webhook"): "https://hooks.example.com/path",
}


def preferences(request: SignedInRequest) -> HttpResponse:
    form = SubscriptionsForm(request.user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        form.commit()
        messages.success(request, _("Your notifications are saved."))
        return redirect("jobs:notifications")
    context = {"form": form, "rows": form.rows(), "occasions": [each.label for each in form.occasions]}
    return render(request, "jobs/notifications/preferences.html", context)


@site_admin_required
def channels(request: SignedInRequest) -> HttpResponse:
    counted = Channel.objects.annotate(listeners=Count("subscriptions__user", distinct=True)).order_by("name")
    return render(request, "jobs/notifications/channels.html", {"channels": counted})


@site_admin_required
def edit_channel(request: SignedInRequest, channel_id: int | None = None) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id) if channel_id else Channel()
    title = channel.name or _("Add a channel")
    form = ChannelForm(request.POST or None, instance=channel)
    if form.is_valid():
        form.commit(request.user)
        messages.success(request, _("The channel is saved. Send a test to see that it works."))
        return redirect("jobs:channels")
    context = {"title": title, "back": reverse("jobs:channels"), "back_label": _("Notification channels")}
    return render(request, "jobs/notifications/channel.html", {"form": form, "examples": EXAMPLES, **context})


@site_admin_required
@require_POST
def try_channel(request: SignedInRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    body = gettext("This channel works.") + f"\n{settings.PUBLIC_URL}"
    if channel.is_email and not request.user.email:
        messages.error(request, _("Add an email address to your account first: the test goes there."))
        return redirect("jobs:channels")
    if services.send(channel, request.user.email, gettext("A test from Trainshed"), body):
        messages.success(request, gettext(SENT))
    else:
        messages.error(request, in_readers_language(channel.problem))
    audit.record(request.user, "channel.test", channel, detail=channel.problem or SENT)
    return redirect("jobs:channels")


@site_admin_required
@require_POST
def delete_channel(request: SignedInRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    channel.delete()
    audit.record(request.user, "channel.delete", channel)
    messages.success(request, _("The channel is deleted."))
    return redirect("jobs:channels")
