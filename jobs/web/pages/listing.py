from collections import defaultdict
from itertools import chain
from typing import Any

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from accounts.access import Role, SignedInRequest, workspaces_for
from accounts.models import Membership, User
from core.api.pagination import MAX_OFFSET
from jobs.models import Job, State
from jobs.models.access import visible_jobs, visible_sweeps
from jobs.planning import KINDS
from jobs.usage import totals
from jobs.web.columns import METRICS, Column, Values, chosen_columns, columns_of, usual_columns, values_of
from jobs.web.filters import STATE_CHOICES, JobFilter
from pools.access import visible_pools
from pools.models import Profile
from pools.profiles.schema import common_unit

PAGE_SIZE = 50
SHOWN = (
    *("name", "kind", "spec", "instance_count", "cards", "assignment", "owner__username", "workspace__name"),
    *("state", "reason_code", "reason_args", "waiting", "hung_since", "retained_until"),
    *("created_at", "started_at", "finished_at"),
)
NARROWING = {*JobFilter.base_filters, "before", "offset"} - {"order", "time_zone"}


@require_safe
@vary_on_headers("HX-Request")
def job_list(request: SignedInRequest) -> HttpResponse:
    user = request.user
    filters = JobFilter(request.GET, visible_jobs(user))
    found = filters.qs if filters.is_valid() else Job.objects.none()
    found = found.select_related("owner", "workspace").only(*SHOWN)
    order = filters.form.cleaned_data.get("order")
    jobs, following = sorted_page(found, request.GET) if order else newest_page(found, request.GET)
    values = values_of(jobs)
    columns = table_columns(values, request.GET, order[0] if order else None)
    set_units([job for job in jobs if job.cards or job.state == State.RUNNING])
    used = totals.of_jobs(job.id for job in jobs if job.state == State.RUNNING)
    context = {
        "rows": [
            (job, used.get(job.id), list(map(own.get, columns)))
            for job, own in zip(jobs, values, strict=True)
        ],
        "columns": columns,
        "offered_columns": sorted(
            dict.fromkeys([*columns_of(values), *columns]), key=lambda each: each.relation == METRICS
        ),
        "order": order,
        "following": following,
        "kept_query": [(name, value) for name, value in request.GET.items() if name != "column"],
        "problems": [message for messages in filters.errors.values() for message in messages],
        "filtered": bool(filters.errors) or any(request.GET.get(name) for name in NARROWING),
        "workspaces": list(workspaces_for(user).values_list("name", flat=True)),
        "may_submit": workspaces_for(user, Role.MEMBER).exists(),
    }
    if "HX-Request" in request.headers:
        return render(request, "jobs/list_rows.html", context)
    sweep_id = filters.form.cleaned_data.get("sweep")
    choices = {
        # In a template, looking up a key that is absent is slow, and each option does it.
        "chosen": {name: request.GET.get(name, "") for name in JobFilter.base_filters},
        "states": STATE_CHOICES,
        "kinds": KINDS.values(),
        "pools": visible_pools(user).values_list("name", flat=True),
        "owners": colleagues(user).values_list("username", flat=True),
        "sweep": visible_sweeps(user).filter(pk=sweep_id.lower()).first() if sweep_id else None,
        "chosen_columns": request.GET.getlist("column"),
    }
    return render(request, "jobs/list.html", context | choices)


def set_units(jobs: list[Job]) -> None:
    """Work out `Job.unit` for all at once. Prefetching would read each job's pools whole."""
    links = Job.pools.through.objects.filter(job__in=[job.pk for job in jobs])
    profile_ids = defaultdict(list)
    for job_id, profile_id in links.values_list("job", "pool__profile"):
        profile_ids[job_id].append(profile_id)
    used = Profile.objects.filter(pk__in=set(chain(*profile_ids.values())))
    settings = {each.pk: each.settings for each in used}
    for job in jobs:
        job.unit = common_unit(settings[pk] for pk in profile_ids[job.pk] if pk in settings)


def newest_page(jobs: QuerySet[Job], query: QueryDict) -> tuple[list[Job], dict[str, Any]]:
    """Return a page, and the query that leads to the next.

    Paging by position needs no count, and new jobs shift no page.
    """
    before = query.get("before", "")
    if last := Job.objects.filter(pk=before).only("created_at").first() if before.isalnum() else None:
        jobs = jobs.filter(created_at__lte=last.created_at).exclude(
            created_at=last.created_at, id__gte=last.id
        )
    rows = list(jobs[: PAGE_SIZE + 1])
    return rows[:PAGE_SIZE], {"before": rows[PAGE_SIZE - 1].id} if rows[PAGE_SIZE:] else {}


def sorted_page(jobs: QuerySet[Job], query: QueryDict) -> tuple[list[Job], dict[str, Any]]:
    try:
        offset = forms.IntegerField(min_value=0, max_value=MAX_OFFSET).clean(query.get("offset"))
    except forms.ValidationError:
        offset = 0
    rows = list(jobs[offset : offset + PAGE_SIZE + 1])
    return rows[:PAGE_SIZE], {"offset": offset + PAGE_SIZE} if rows[PAGE_SIZE:] else {}


def table_columns(jobs: list[Values], query: QueryDict, sorted_by: Column | None) -> list[Column]:
    columns = chosen_columns(query.getlist("column")) if "column" in query else usual_columns(jobs)
    return [*columns, sorted_by] if sorted_by and sorted_by not in columns else columns


def colleagues(user: User) -> QuerySet[User]:
    members = Membership.objects.filter(workspace__in=workspaces_for(user)).values("user")
    return User.objects.filter(Q(pk__in=members) | Q(is_superuser=True)).exclude(pk=user.pk)
