"""The list of sweeps, and a sweep's page."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from accounts.access import Role, SignedInRequest, has_role, workspaces_for
from core.database import read_snapshot
from jobs.models import State, Sweep
from jobs.models.access import may_change, visible_sweeps
from jobs.planning import JobSpec
from jobs.planning.spec.values import as_text
from jobs.sweeps import actions, scoring

SWEEPS_PER_PAGE, TRIALS_PER_PAGE = 20, 20


def find_sweep(request: SignedInRequest, sweep_id: str) -> Sweep:
    return get_object_or_404(visible_sweeps(request.user).select_related("owner", "workspace"), pk=sweep_id)


@require_safe
def sweep_list(request: SignedInRequest) -> HttpResponse:
    sweeps = visible_sweeps(request.user).select_related("owner").defer("secrets")
    page = Paginator(sweeps, SWEEPS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "rows": [(sweep, scoring.best_trial(sweep)) for sweep in page],
        "may_submit": workspaces_for(request.user, Role.MEMBER).exists(),
    }
    return render(request, "jobs/sweeps/list.html", context)


@require_safe
@read_snapshot()
def sweep_page(request: SignedInRequest, sweep_id: str) -> HttpResponse:
    sweep = find_sweep(request, sweep_id)
    trials = scoring.ranked_trials(sweep).select_related("job").defer("job__secrets", "job__spec")
    page = Paginator(trials, TRIALS_PER_PAGE).get_page(request.GET.get("page"))
    settings, best = sweep.settings, scoring.best_trial(sweep)
    names = sorted(settings.parameters)
    context = {
        "sweep": sweep,
        "settings": settings,
        "spec": JobSpec.model_validate(sweep.spec),
        "best": best,
        "lacks_metric": not best and sweep.trials.filter(result=State.SUCCEEDED, diverged=False).exists(),
        "names": names,
        "page": page,
        "rows": [(trial, [as_text(trial.parameters[name]) for name in names]) for trial in page],
        "may_submit": has_role(request.user, sweep.workspace, Role.MEMBER),
        "may_change": may_change(request.user, sweep),
    }
    return render(request, "jobs/sweeps/page.html", context)


@require_POST
def stop(request: SignedInRequest, sweep_id: str) -> HttpResponse:
    sweep = find_sweep(request, sweep_id)
    actions.stop(request.user, sweep)
    return redirect(sweep)


@require_POST
def delete(request: SignedInRequest, sweep_id: str) -> HttpResponse:
    sweep = find_sweep(request, sweep_id)
    actions.delete(request.user, sweep)
    messages.success(request, _("The sweep “%(name)s” is deleted.") % {"name": sweep.name})
    return redirect("jobs:sweeps")
