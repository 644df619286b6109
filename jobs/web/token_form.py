"""The one validation of a git token, for its page and the API."""

import re
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

from accounts.access import Role, workspaces_for
from accounts.models import User, Workspace
from jobs.files import tokens
from jobs.models import GitToken

ONE_WORD = RegexValidator(r"\A[!-~]*\Z", _("This cannot hold spaces or letters outside ASCII."))


class GitTokenForm(forms.Form):
    name = forms.RegexField(
        re.compile(r"\A[a-z0-9_-]+\Z", re.ASCII | re.IGNORECASE),
        strip=True,
        max_length=63,
        label=_("Name"),
        help_text=_("How jobs refer to it. A token of the same name is replaced."),
        error_messages={"invalid": _("Use letters, digits, - and _.")},
    )
    server = forms.CharField(
        max_length=280, label=_("Server"), help_text=_("Such as github.com. The token is sent to no other.")
    )
    token = forms.CharField(
        max_length=4000,
        label=_("Token"),
        validators=[ONE_WORD],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("It needs only to read repositories. It is stored encrypted, and never shown again."),
    )
    username = forms.CharField(
        max_length=200,
        required=False,
        label=_("User name"),
        validators=[ONE_WORD],
        help_text=_("For servers that ask for one, such as Gitee and Bitbucket."),
    )
    workspace = forms.ModelChoiceField(
        Workspace.objects.none(),
        required=False,
        to_field_name="name",
        label=_("Share with"),
        empty_label=_("Nobody"),
        help_text=_("That workspace's members can then fetch every repository that the token can read."),
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(data)
        self.user = user
        self.fields["workspace"].queryset = workspaces_for(user, Role.MEMBER)  # type: ignore[attr-defined]

    def clean_server(self) -> str:
        return tokens.clean_server(self.cleaned_data["server"])

    def save(self) -> GitToken:
        fields = dict(self.cleaned_data)
        return tokens.store(self.user, secret=fields.pop("token"), **fields)
