"""Forms for flavors, grants, profiles and federations."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from accounts.models import Workspace
from pools import validators
from pools.forms.base import ChangeForm
from pools.forms.fields import BytesField, CpuField, YamlField
from pools.models import Federation, Flavor, Grant, Pool, Profile
from pools.models.pool import Driver


class FlavorForm(ChangeForm):
    cpu = CpuField("8", label=_("CPU"), help_text=_("Cores, such as 8 or 0.5."))
    memory = BytesField("64Gi", label=_("Memory"))
    storage = BytesField("100Gi", label=_("Ephemeral storage"), help_text=_("Empty: none is set aside."))

    class Meta:
        model = Flavor
        fields = ["name", "accelerators", "cpu", "memory", "storage", "is_default"]
        labels = {"is_default": _("Use it for jobs that name no size")}


class GrantForm(ChangeForm):
    class Meta:
        model = Grant
        fields = ["workspace", "card_quota", "queue"]
        help_texts = {
            "card_quota": _("The most cards that its jobs may hold here at once. Empty: no limit."),
            "queue": _("Its Volcano or Kueue queue. Empty: the pool's."),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        pool = self.instance.pool
        workspace: Any = self.fields["workspace"]
        workspace.queryset = Workspace.objects.exclude(pools=pool)
        workspace.empty_label = None
        if self.instance.pk:
            del self.fields["workspace"]
        if not (pool.gang or pool.operator or self.instance.queue):
            del self.fields["queue"]


class ProfileForm(ChangeForm):
    renamable = True
    data = YamlField(label=_("Settings"))  # type: ignore[assignment]

    class Meta:
        model = Profile
        fields = ["name", "description", "data"]


class FederationForm(ChangeForm):
    pools = forms.ModelMultipleChoiceField(
        Pool.objects.exclude(driver=Driver.LOCAL),
        label=_("Pools"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    class Meta:
        model = Federation
        fields = ["name", "description", "pools", "network"]
        widgets = {"network": forms.RadioSelect}
        labels = {"network": _("Pods reach each other by")}
        help_texts = {
            "network": _(
                "Routed: every pod address must be reachable from every pool, without NAT. "
                "Host network: pods use their nodes' addresses, which must reach each other."
            )
        }


class NamespaceForm(forms.Form):
    namespace = forms.CharField(label=_("Namespace"), validators=[validators.namespace])
