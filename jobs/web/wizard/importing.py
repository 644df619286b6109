"""The import page, which ends in a filled-in wizard."""

from typing import Any, cast

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from accounts.access import Role, SignedInRequest, workspaces_for
from accounts.models import User
from jobs.planning import Invalid
from jobs.submission.importers import MAX_BYTES, Imported, import_text
from jobs.web.wizard.fields import CODE
from jobs.web.wizard.starts import Start
from jobs.web.wizard.views import members_only, open_wizard
from pools.access import visible_pools


class ImportForm(forms.Form):
    text = forms.CharField(
        label=gettext_lazy("Paste it here"),
        required=False,
        strip=False,
        widget=forms.Textarea(CODE | {"rows": 14}),
    )
    file = forms.FileField(label=gettext_lazy("Or choose a file"), required=False)
    workspace = forms.ChoiceField(label=gettext_lazy("Workspace"), required=False)
    pool = forms.ChoiceField(
        label=gettext_lazy("Pool"),
        required=False,
        help_text=gettext_lazy("Volumes and accelerators are matched to what this pool has."),
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self.user = user
        listed = {"workspace": workspaces_for(user, Role.MEMBER), "pool": visible_pools(user)}
        for field, rows in listed.items():
            names = [(name, name) for name in rows.values_list("name", flat=True)]
            cast(forms.ChoiceField, self.fields[field]).choices = [("", gettext("Choose for me")), *names]
        if listed["workspace"].count() == 1:
            del self.fields["workspace"]

    def read(self) -> Imported | None:
        if not self.is_valid():
            return None
        text, file = self.cleaned_data["text"], self.cleaned_data["file"]
        if file and text.strip():
            self.add_error("file", gettext("Either paste the text or choose a file, not both."))
            return None
        if file:
            text = file.read(MAX_BYTES + 1).decode(errors="replace")
        try:
            return import_text(text, self.user, self.cleaned_data["pool"], self.cleaned_data.get("workspace"))
        except Invalid as invalid:
            for finding in invalid.findings:
                field = "file" if file and finding.field == "text" else finding.field
                self.add_error(field if field in self.fields else None, finding.message)
            return None


@sensitive_post_parameters()
@never_cache
@members_only
def import_page(request: SignedInRequest) -> HttpResponse:
    form = ImportForm(request.user, *((request.POST, request.FILES) if request.method == "POST" else ()))
    if imported := form.read():
        origin = gettext("Imported. Look it over.")
        return open_wizard(request, Start(imported.spec, origin, notes=imported.notes, sweep=imported.sweep))
    context = {
        "form": form,
        "title": gettext("Import a job"),
        "lead": gettext(
            "A Pod, Job, PyTorchJob, TFJob, MPIJob, AscendJob, Volcano Job, sbatch script or Trainshed spec. "
            "It fills in the form for a new job, and submits nothing."
        ),
        "back": reverse("jobs:list"),
        "back_label": gettext("Jobs"),
        "submit": gettext("Import"),
    }
    return render(request, "parts/form_page.html", context)
