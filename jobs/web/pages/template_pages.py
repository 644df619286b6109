"""The page of templates and examples, and saving a job as a template."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext, gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from accounts.access import Role, SignedInRequest, workspaces_for
from jobs.planning import Invalid, examples
from jobs.submission import job_templates
from jobs.web.pages.detail import find_job


class TemplateForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("Name"), max_length=200)
    description = forms.CharField(
        label=gettext_lazy("Description"), max_length=4000, required=False, widget=forms.Textarea({"rows": 3})
    )
    replace = forms.BooleanField(label=gettext_lazy("Replace a template of the same name"), required=False)


@require_safe
def template_list(request: SignedInRequest) -> HttpResponse:
    user = request.user
    context = {
        "templates": job_templates.visible_templates(user).select_related("workspace", "owner"),
        "examples": examples.catalogue().values(),
        "member_of": set(workspaces_for(user, Role.MEMBER).values_list("pk", flat=True)),
        "admin_of": set(workspaces_for(user, Role.ADMIN).values_list("pk", flat=True)),
    }
    return render(request, "jobs/templates.html", context)


def save_template(request: SignedInRequest, job_id: str) -> HttpResponse:
    job = find_job(request, job_id)
    job_templates.require_member(request.user, job)
    initial = {"name": job.name, "description": job.spec.get("description", "")}
    form = TemplateForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        try:
            template = job_templates.save_template(request.user, job, **form.cleaned_data)
        except Invalid as invalid:
            form.add_error("name", invalid.findings[0].message)
        else:
            messages.success(request, gettext("The template “%(name)s” is saved.") % {"name": template.name})
            return redirect("jobs:templates")
    lead = gettext("Every member of %(name)s can start from it. The values of secrets are left out.")
    context = {
        "form": form,
        "title": gettext("Save as a template"),
        "lead": lead % {"name": job.workspace.name},
        "back": job.get_absolute_url(),
        "back_label": job.name,
    }
    return render(request, "parts/form_page.html", context)


@require_POST
def delete_template(request: SignedInRequest, template_id: int) -> HttpResponse:
    template = get_object_or_404(job_templates.visible_templates(request.user), pk=template_id)
    job_templates.delete_template(request.user, template)
    messages.success(request, gettext("The template “%(name)s” is deleted.") % {"name": template.name})
    return redirect("jobs:templates")
