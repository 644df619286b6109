from typing import Any

from django import forms
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from accounts.models import Workspace
from pools.models import Grant
from pools.models.grant import MAX_WEIGHT
from pools.web.forms.base import ChangeForm
from pools.web.forms.fields import BytesField, CpuField

QUOTAS = ("card_quota", "cpu_quota", "memory_quota")
MEMBER_LIMITS = ("member_card_limit", "member_cpu_limit", "member_memory_limit")


class GrantForm(ChangeForm):
    cpu_quota = CpuField("", label=_("CPU quota"), help_text=_("Cores, such as 256. Empty: no limit."))
    memory_quota = BytesField("", label=_("Memory quota"), help_text=_("Such as 2Ti. Empty: no limit."))
    member_cpu_limit = CpuField("", label=_("CPU for each member"))
    member_memory_limit = BytesField("", label=_("Memory for each member"))
    weight = forms.IntegerField(
        label=_("Weight"),
        required=False,
        min_value=1,
        max_value=MAX_WEIGHT,
        help_text=_("When workspaces compete, one with weight 2 gets twice the use of one with weight 1."),
    )
    sections = {
        "": ("workspace", "queue"),
        _("Isolation"): ("namespace", "folder"),
        _("Share of the pool"): (*QUOTAS, "weight"),
        _("Limits for each member"): MEMBER_LIMITS,
    }

    class Meta:
        model = Grant
        fields = ["workspace", "queue", "namespace", "folder", *QUOTAS, "weight", *MEMBER_LIMITS]
        help_texts = {
            "card_quota": _(
                "What its jobs may hold here at once, and can take back from borrowers. "
                "Only preemptible jobs may go beyond it. Empty: no limit."
            ),
            "member_card_limit": _("No job may go beyond these, preemptible or not. Empty: no limit."),
            "queue": _("Its Volcano or Kueue queue. Empty: the pool's."),
            "folder": _(
                "Such as teams/vision. On each volume and bucket that is not common, its jobs reach only "
                "this folder. Files that they wrote elsewhere stay there, out of their reach. "
                "Empty: no limit."
            ),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        pool = self.instance.pool
        self.fields["card_quota"].label = capfirst(_("%(unit)s quota") % {"unit": pool.unit})
        self.fields["member_card_limit"].label = capfirst(
            _("%(unit)ss for each member") % {"unit": pool.unit}
        )
        workspace: Any = self.fields["workspace"]
        workspace.queryset = Workspace.objects.exclude(pools=pool)
        workspace.empty_label = None
        if self.instance.pk:
            del self.fields["workspace"]
        if not (pool.gang or pool.operator or self.instance.queue):
            del self.fields["queue"]
        if pool.local:
            del self.fields["namespace"], self.fields["folder"]
        else:
            self.fields["namespace"].help_text = format_html(
                gettext(
                    "Where its new jobs run. Running ones stay where they are. First apply "
                    '<a href="{url}" target="_blank">the namespace\'s RBAC manifest</a>. Empty: the pool\'s.'
                ),
                url=f"{reverse('pools:rbac')}?pool={pool.name}",
            )

    def clean_weight(self) -> int:
        return self.cleaned_data["weight"] or 1
