from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from accounts.models import Workspace
from pools.forms.base import ChangeForm
from pools.forms.fields import password
from pools.models import Storage
from pools.models.storage import LOCAL_TYPES, NEEDED, OPTIONAL, TYPED_FIELDS, StorageType

KEYS = ("access_key", "secret_key")


def _types_with(field: str) -> list[str]:
    return [kind for kind in NEEDED if field in (*NEEDED[kind], *OPTIONAL.get(kind, ()))]


class StorageForm(ChangeForm):
    access_key = password(_("Access key"))
    secret_key = password(_("Secret key"))
    workspaces = forms.ModelMultipleChoiceField(
        Workspace.objects.none(),
        label=_("Grant it to"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Each of these can read all of it, and change all of it unless it is read-only."),
    )
    shown_when = {field: ("type", *_types_with(field)) for field in TYPED_FIELDS} | dict.fromkeys(
        ("scheme", "addressing"), ("type", "bucket")
    )

    class Meta:
        model = Storage
        fields = [
            *(
                "name",
                "type",
                "scheme",
                "bucket",
                "endpoint",
                "cluster_endpoint",
                "region",
                "addressing",
                *KEYS,
            ),
            *("claim", "server", "path", "read_only", "workspaces"),
        ]
        widgets = {
            "type": forms.RadioSelect,
            "endpoint": forms.TextInput({"placeholder": "https://obs.cn-north-4.myhuaweicloud.com"}),
            "path": forms.TextInput({"placeholder": "/data/training"}),
        }
        help_texts = {
            "endpoint": _("Where the console reaches the service."),
            "cluster_endpoint": _("Optional: where the pool's pods reach it, if that differs."),
            "region": _("Optional, such as cn-north-4 or oss-cn-hangzhou."),
            "claim": _(
                "A PVC in the pool's namespace. For a bucket it is optional: jobs mount it through this."
            ),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        storage, fields = self.instance, self.fields
        offered: Any = fields["type"]
        offered.choices = [
            each for each in StorageType.choices if not storage.pool.local or each[0] in LOCAL_TYPES
        ]
        granted: Any = fields["workspaces"]
        granted.queryset = storage.pool.workspaces.all()
        if storage.pool.local:
            del fields["claim"], fields["server"], fields["cluster_endpoint"]
        if not storage.pk:
            self.initial["type"] = offered.choices[0][0]
        elif storage.secret_key:
            fields["secret_key"].help_text = _("Leave the keys empty to keep the stored ones.")

    def clean(self) -> None:
        for key in KEYS:
            self.cleaned_data[key] = self.cleaned_data.get(key) or getattr(self.instance, key)
