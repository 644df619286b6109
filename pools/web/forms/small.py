"""Forms for flavors, profiles and federations."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from pools import validators
from pools.flavors import heading
from pools.models import Federation, Flavor, Pool, Profile
from pools.models.pool import DriverName
from pools.web.forms.base import ChangeForm
from pools.web.forms.fields import BytesField, CpuField, YamlField


class FlavorForm(ChangeForm):
    cpu = CpuField("8", label=_("CPU"), help_text=_("Cores, such as 8 or 0.5."))
    memory = BytesField("64Gi", label=_("Memory"))
    storage = BytesField("100Gi", label=_("Ephemeral storage"), help_text=_("Empty: none is set aside."))

    class Meta:
        model = Flavor
        fields = ["name", "accelerators", "cpu", "memory", "storage", "price", "is_default"]
        labels = {"is_default": _("Use it for jobs that name no size")}
        help_texts = {
            "price": _("Empty: its cost is unknown. A new price applies to jobs admitted from now on.")
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["accelerators"].label = heading(self.instance.pool.unit)


class ProfileForm(ChangeForm):
    renamable = True
    data = YamlField(label=_("Settings"))  # type: ignore[assignment]

    class Meta:
        model = Profile
        fields = ["name", "description", "data"]


class FederationForm(ChangeForm):
    pools = forms.ModelMultipleChoiceField(
        Pool.objects.exclude(driver=DriverName.LOCAL),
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
