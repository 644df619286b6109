from typing import Any

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from accounts.models import Workspace
from pools.models import Storage
from pools.models.storage import LOCAL_TYPES, NEEDED, OPTIONAL, TYPED_FIELDS, StorageType
from pools.web.forms.base import ChangeForm
from pools.web.forms.fields import CODE, password

KEYS = ("access_key", "secret_key")


def _types_with(field: str) -> list[str]:
    return [kind for kind in NEEDED if field in (*NEEDED[kind], *OPTIONAL.get(kind, ()))]


class StorageForm(ChangeForm):
    access_key = password(_("Access key"))
    secret_key = password(_("Secret key"))
    session_token = password(_("Session token"), help_text=_("Only for temporary keys, which come with one."))
    workspaces = forms.ModelMultipleChoiceField(
        Workspace.objects.none(),
        label=_("Grant it to"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("Each of these gets the folder that its grant names, or else all of it."),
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
                "ca_certificate",
                *KEYS,
                "session_token",
            ),
            *("claim", "server", "path", "read_only", "common", "workspaces"),
        ]
        widgets = {
            "type": forms.RadioSelect,
            "endpoint": forms.TextInput({"placeholder": "https://obs.cn-north-4.myhuaweicloud.com"}),
            "ca_certificate": forms.Textarea(
                CODE | {"rows": 3, "placeholder": "-----BEGIN CERTIFICATE-----"}
            ),
            "path": forms.TextInput({"placeholder": "/data/training"}),
        }
        help_texts = {
            "endpoint": _("Where the console reaches the service."),
            "cluster_endpoint": _("Optional: where the pool's pods reach it, if that differs."),
            "region": _("Optional, such as cn-north-4 or oss-cn-hangzhou."),
            "ca_certificate": _("Optional: the private authority that signed the endpoint's certificate."),
            "claim": _(
                "A PVC in the pool's namespace, and in each namespace that a grant names. "
                "For a bucket it is optional: jobs mount it through this."
            ),
            "common": _(
                "Each gets all of it, even if its grant names a folder. Use this for public data sets."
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
        holders = storage.workspaces.all() if storage.pk else Workspace.objects.none()
        granted.queryset = Workspace.objects.filter(
            Q(pk__in=storage.pool.workspaces.all()) | Q(pk__in=holders)
        )
        if storage.pool.local:
            del fields["claim"], fields["server"], fields["cluster_endpoint"], fields["common"]
        if not storage.pk:
            self.initial["type"] = offered.choices[0][0]
        elif storage.secret_key:
            fields["secret_key"].help_text = _("Leave the keys empty to keep the stored ones.")

    def clean(self) -> None:
        # A token belongs to its keys, so it is kept only while they are.
        same_keys = self.cleaned_data.get("access_key") in ("", self.instance.access_key)
        for key in (*KEYS, "session_token") if same_keys else KEYS:
            self.cleaned_data[key] = self.cleaned_data.get(key) or getattr(self.instance, key)
