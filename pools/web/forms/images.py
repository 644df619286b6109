from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from accounts.models import User
from pools import pull_secrets
from pools.models import Pool
from pools.web.forms.base import ChangeForm, SectionedForm
from pools.web.forms.fields import LinesField, password


class ImagesForm(ChangeForm):
    images = LinesField(
        "registry.example/train:1.4",
        rows=5,
        label=_("Catalogue"),
        help_text=_("One image a line. The job form offers these, and takes any other that is typed."),
    )
    tools_tags = LinesField(
        label=_("Other tags of the tools image"),
        help_text=_("A job picks one of these with MA_CUSTOM_TOOL_IMAGE_VERSION."),
    )

    class Meta:
        model = Pool
        fields = ["images", "pull_policy", "tools_image", "tools_tags", "node_test_image"]
        help_texts = {
            "tools_image": _("It fetches a job's code, and brings what MPI and Slurm jobs need."),
            "node_test_image": _(
                "With PyTorch, so that a node test can use the accelerators. Empty: the tools image, "
                "which tests only the CPU and the network."
            ),
        }


class PullSecretForm(SectionedForm, forms.Form):
    name = forms.CharField(label=_("Secret name"), max_length=253)
    source = forms.ChoiceField(
        label=_("Source"),
        choices=[
            ("new", _("Create it from registry credentials")),
            ("existing", _("It exists in the namespace")),
        ],
        initial="new",
        widget=forms.RadioSelect,
    )
    registry = forms.CharField(
        label=_("Registry"), required=False, widget=forms.TextInput({"placeholder": "registry.example"})
    )
    username = forms.CharField(
        label=_("Username"), required=False, widget=forms.TextInput({"autocomplete": "off"})
    )
    password = password(_("Password or token"), help_text=_("It goes to the cluster, and is not kept here."))
    shown_when = dict.fromkeys(("registry", "username", "password"), ("source", "new"))

    def __init__(self, *args: Any, instance: Pool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pool = instance

    def clean(self) -> None:
        if self.cleaned_data.get("source") == "new" and not self.cleaned_data.get("registry"):
            self.add_error("registry", _("A new secret needs this too."))

    def commit(self, user: User) -> None:
        given = self.cleaned_data
        login = {name: given[name] for name in self.shown_when} if given["source"] == "new" else {}
        pull_secrets.add(user, self.pool, given["name"], **login)
