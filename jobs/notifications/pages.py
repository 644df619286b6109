"""A user's choice of notifications, and a site admin's channels."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import get_language, gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts import audit
from accounts.access import SignedInRequest, site_admin_required
from accounts.models import User
from jobs.notifications import services
from jobs.notifications.models import Channel, Occasion, Subscription

EXAMPLES = {
    _("Email"): "mailtos://USER:PASSWORD@smtp.example.com?from=trainshed@example.com",
    "Slack": "https://hooks.slack.com/services/TEAM/BOT/TOKEN",
    _("DingTalk"): "dingtalk://SECRET@ACCESS_TOKEN",
    _("Feishu"): "feishu://TOKEN",
    _("Webhook"): "jsons://hooks.example.com/path",
}


class ChannelForm(forms.ModelForm[Channel]):
    address = forms.CharField(
        label=_("Apprise URL"),
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("It holds credentials, so it is encrypted and not shown again."),
    )

    class Meta:
        model = Channel
        fields = ["name"]
        help_texts = {"name": _("What users choose it by, such as “Email” or “#training”.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.fields["address"].required = False
            self.fields["address"].help_text = _("Leave it empty to keep the current one.")

    def clean_address(self) -> str:
        if address := self.cleaned_data["address"]:
            services.set_url(self.instance, address)
        return address


def preferences(request: SignedInRequest) -> HttpResponse:
    channels, own = list(Channel.objects.defer("url")), request.user.subscriptions
    if request.method == "POST":
        ticked = [
            Subscription(user=request.user, channel=channel, occasion=occasion)
            for channel in channels
            for occasion in Occasion.values
            if occasion in request.POST.getlist(f"channel-{channel.pk}")
        ]
        with transaction.atomic():
            own.all().delete()
            Subscription.objects.bulk_create(ticked)
            User.objects.filter(pk=request.user.pk).update(language=get_language())
        messages.success(request, _("Your notifications are saved."))
        return redirect("jobs:notifications")
    chosen = set(own.values_list("channel_id", "occasion"))
    rows = [
        (channel, [(each, (channel.pk, each.value) in chosen) for each in Occasion]) for channel in channels
    ]
    return render(
        request, "jobs/notifications/preferences.html", {"rows": rows, "occasions": Occasion.labels}
    )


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
        audit.record(request.user, "channel.update" if channel_id else "channel.create", form.save())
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
    elif services.send(channel, request.user.email, gettext("A test from Trainshed"), body):
        messages.success(request, _("The test message was sent."))
    else:
        messages.error(request, channel.problem)
    return redirect("jobs:channels")


@site_admin_required
@require_POST
def delete_channel(request: SignedInRequest, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    channel.delete()
    audit.record(request.user, "channel.delete", channel)
    messages.success(request, _("The channel is deleted."))
    return redirect("jobs:channels")
