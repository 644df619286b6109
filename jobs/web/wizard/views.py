"""The wizard's one address: GET starts a form, and POST does what its button says."""

import re
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from accounts.access import Role, SignedInRequest, workspaces_for
from jobs.models import Job
from jobs.models.access import visible_jobs
from jobs.planning import KINDS, Invalid, examples
from jobs.planning.plan import JOB_ID_PATTERN, new_job_id
from jobs.submission import actions, preflight
from jobs.submission.importers.export import dump
from jobs.sweeps import actions as sweeps
from jobs.sweeps.checks import CheckedSweep, check_sweep
from jobs.web.pages.exports import yaml_download
from jobs.web.wizard.advice import advise
from jobs.web.wizard.draft import Draft, add_task_like_first, values_of
from jobs.web.wizard.offers import Offers
from jobs.web.wizard.review import Review, review_of
from jobs.web.wizard.starts import Start, start_from

MOST_ROWS = 2000
MOST_TASKS = 64
View = Callable[[SignedInRequest], HttpResponse]
COMMON_VARIABLES = {
    "OUTPUT_DIR": _("The output folder, where the job has one"),
    "INPUT_DIR": _("The output folder of the job that this one runs after"),
}
SUGGESTED_VARIABLES = {
    "MA_PSM_STRATEGY": _("Passed on to the training container, uninterpreted."),
    "MA_MOXING_FWVER": _("Passed on to the container that fetches the code, uninterpreted."),
    "MA_CUSTOM_TOOL_IMAGE_VERSION": _("Picks one of the tags of the tools image that the pool lists."),
}


class Wizard:
    def __init__(self, request: SignedInRequest, values: QueryDict, changed: Collection[str] = ()) -> None:
        self.request, self.user = request, request.user
        # The ID is drawn before the job exists: the preview is then exact, and a double click makes one job.
        self.job_id = values.get("job_id", "")
        if not re.fullmatch(JOB_ID_PATTERN, self.job_id) or Job.objects.filter(pk=self.job_id).exists():
            self.job_id = new_job_id()
        self.cloned = own_job(request, values.get("cloned", ""))
        self.draft = Draft(self.user, values)
        self.offers = Offers(self.draft, changed)
        self.draft.variables.describe_secrets(self.cloned.secrets if self.cloned else ())
        self.spec = self.draft.spec()
        self.sweep = self.draft.sweep.part() | {"spec": self.spec} if self.draft.sweep.is_used else None
        self.checked_sweep: CheckedSweep | None = None

    def check(self) -> preflight.PreflightResult | None:
        """Show the findings. Returns the report unless the form has errors."""
        if not self.sweep:
            report = preflight.check(self.user, self.spec, self.job_id, self.cloned)
            self.draft.show(report.errors + report.warnings)
        else:
            try:
                self.checked_sweep = check_sweep(self.user, self.sweep, self.job_id, self.cloned)
            except Invalid as invalid:
                self.draft.show_of_sweep(invalid.findings)
                return None
            report = self.checked_sweep.report
            self.draft.show_of_sweep(report.errors + report.warnings)
        return None if self.draft.errors else report

    def review(self) -> HttpResponse:
        report = self.check()
        return self.page(review_of(report) if report else None, checked_sweep=self.checked_sweep)

    def download(self) -> HttpResponse:
        if not (report := self.check()):
            return self.page()
        return yaml_download(self.spec["name"], "preview", dump(*report.manifests))

    def submit(self) -> HttpResponse:
        if self.draft.errors:
            return self.page()
        try:
            if self.sweep:
                return redirect(sweeps.submit(self.user, self.sweep, f"form {self.job_id}", self.cloned))
            return redirect(actions.submit(self.user, self.spec, self.job_id, secrets_from=self.cloned))
        except Invalid as invalid:
            (self.draft.show_of_sweep if self.sweep else self.draft.show)(invalid.findings)
        return self.page()

    def advice(self) -> HttpResponse:
        context = {"advice": advise(self.draft, self.spec, self.job_id)}
        return render(self.request, "jobs/wizard/advice.html", context)

    def page(self, review: Review | None = None, **more: Any) -> HttpResponse:
        context = {
            "draft": self.draft,
            "errors": self.draft.errors,
            "offers": self.offers,
            "advice": advise(self.draft, self.spec, self.job_id),
            "review": review,
            "job_id": self.job_id,
            "kinds": KINDS.values(),
            "given_variables": (self.draft.kind.variables | COMMON_VARIABLES).items(),
            "suggested_variables": SUGGESTED_VARIABLES,
            "examples": examples.catalogue().values(),
        }
        name = "form" if "HX-Request" in self.request.headers else "page"
        return render(self.request, f"jobs/wizard/{name}.html", context | more)


def members_only(view: View) -> View:
    @wraps(view)
    def guarded(request: SignedInRequest) -> HttpResponse:
        if not workspaces_for(request.user, Role.MEMBER).exists():
            return render(request, "jobs/wizard/no_workspace.html", status=403)
        return view(request)

    return guarded


@sensitive_post_parameters()
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def wizard(request: SignedInRequest) -> HttpResponse:
    if request.method != "POST":
        return open_wizard(request, start_from(request.user, request.GET))
    refuse_too_many_rows(request.POST)
    values, action = request.POST.copy(), request.POST.get("action", "")
    if re.fullmatch(JOB_ID_PATTERN, values.get("job_id", "")):
        values["job_id"] = actions.usable_job_id(values.get("job_id", ""))
    if action == "submit" and (submitted := own_job(request, values.get("job_id", ""))):
        return redirect(submitted)
    if action == "add_task":
        add_task_like_first(values)
    posted = Wizard(request, values, values.getlist("changed"))
    steps = {
        "review": posted.review,
        "download": posted.download,
        "submit": posted.submit,
        "advise": posted.advice,
    }
    return steps.get(action, posted.page)()


def refuse_too_many_rows(values: QueryDict) -> None:
    """Refuse more rows than the page ever posts, since drawing them all again would be slow."""
    further_rows = sum(len(keys) - 1 for _name, keys in values.lists())
    if further_rows > MOST_ROWS or len(values.getlist("tasks")) > MOST_TASKS:
        raise BadRequest("The form has too many rows.")


def open_wizard(request: SignedInRequest, start: Start) -> HttpResponse:
    values = values_of(start.spec, start.sweep)
    values["cloned"] = start.cloned
    return Wizard(request, values).page(
        origin=start.origin, notes=start.notes, offers_sweep=start.sweep is not None
    )


def own_job(request: SignedInRequest, job_id: str) -> Job | None:
    return (
        visible_jobs(request.user).filter(owner=request.user, pk=job_id).first() if job_id.isalnum() else None
    )
