from typing import Any

from django import forms
from django.db import transaction
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from accounts import audit
from accounts.models import User
from core.forms.merging import MergingForm
from jobs.lifecycle.notifications import services
from jobs.models import Channel, EventType

OF_THE_ADDRESS = ["url", "service", "is_email", "problem", "last_used_at"]


class ChannelForm(MergingForm, forms.ModelForm[Channel]):
    address = forms.CharField(
        label=_("Address"),
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("A webhook's address or an Apprise URL. It is encrypted and not shown again."),
    )

    class Meta:
        model = Channel
        fields = ["name"]
        help_texts = {"name": _("What users choose it by, such as “Email” or “#training”.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.before = self._settings() if self.merges else {}
        if self.merges:
            self.fields["address"].required = False
            self.fields["address"].help_text = _("Leave it empty to keep the current one.")

    @property
    def merges(self) -> bool:
        return self.instance.pk is not None

    def clean_address(self) -> str:
        if address := self.cleaned_data["address"]:
            services.set_url(self.instance, address)
        return address

    @transaction.atomic
    def commit(self, user: User) -> None:
        channel = self.instance
        changes = audit.differences(self.before, self._settings(), secret={"address"})
        if not self.before:
            channel.save()
            audit.record(
                user, "channel.create", channel, changes=[each for each in changes if each["field"] != "name"]
            )
        elif changes:
            renamed = ["name"] if channel.name != self.before["name"] else []
            channel.save(update_fields=renamed + (OF_THE_ADDRESS if self.cleaned_data["address"] else []))
            audit.record(user, "channel.update", channel, changes=changes)

    def _settings(self) -> dict[str, str]:
        return {"name": self.instance.name, "service": self.instance.service, "address": self.instance.url}


class SubscriptionsForm(MergingForm, forms.Form):
    """For each channel, the occasions on which the user wants to hear through it."""

    def __init__(self, user: User, data: Any = None) -> None:
        super().__init__(data)
        self.user = user
        self.occasions = [each for each in EventType if user.is_superuser or each != EventType.NODE]
        self.channels = {f"channel-{channel.pk}": channel for channel in Channel.objects.defer("url")}
        chosen = list(user.subscriptions.values_list("channel_id", "occasion"))
        for name, channel in self.channels.items():
            self.fields[name] = forms.MultipleChoiceField(
                choices=[(each.value, each.label) for each in self.occasions], required=False
            )
            self.initial[name] = [occasion for channel_id, occasion in chosen if channel_id == channel.pk]

    def rows(self) -> list[tuple[Channel, list[tuple[EventType, bool]]]]:
        return [
            (channel, [(each, each.value in self[name].value()) for each in self.occasions])
            for name, channel in self.channels.items()
        ]

    @transaction.atomic
    def commit(self) -> None:
        own = self.user.subscriptions
        for name, channel in self.channels.items():
            had, wanted = set(self.initial[name]), set(self.cleaned_data[name])
            own.filter(channel=channel, occasion__in=had - wanted).delete()
            for occasion in wanted - had:
                own.get_or_create(channel=channel, occasion=occasion)
        User.objects.filter(pk=self.user.pk).update(language=get_language())
