from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from accounts.access import Role, SignedInRequest, workspaces_for
from accounts.models import Membership, User
from jobs.models import Job, State
from jobs.models.access import visible_jobs
from jobs.planning import KINDS
from jobs.usage import totals
from jobs.web.filters import STATE_CHOICES, JobFilter
from pools.access import visible_pools

PAGE_SIZE = 50


@require_safe
@vary_on_headers("HX-Request")
def job_list(request: SignedInRequest) -> HttpResponse:
    user = request.user
    filters = JobFilter(request.GET, visible_jobs(user).prefetch_related("pools__profile"))
    jobs = filters.qs if filters.is_valid() else Job.objects.none()
    jobs = older_than(request.GET.get("before", ""), jobs)
    rows = list(
        jobs.select_related("owner", "workspace").defer("secrets", "workspace__secret_env")[: PAGE_SIZE + 1]
    )
    workspaces = list(workspaces_for(user).values_list("name", flat=True))
    used = totals.of_jobs(job.id for job in rows if job.state == State.RUNNING)
    context = {
        "rows": [(job, used.get(job.id)) for job in rows[:PAGE_SIZE]],
        "older": rows[PAGE_SIZE - 1].id if len(rows) > PAGE_SIZE else None,
        "filtered": any(request.GET.get(name) for name in (*filters.filters, "before")),
        "workspaces": workspaces,
        "may_submit": workspaces_for(user, Role.MEMBER).exists(),
    }
    if "HX-Request" in request.headers:
        return render(request, "jobs/list_rows.html", context)
    choices = {
        "states": STATE_CHOICES,
        "kinds": KINDS.values(),
        "pools": visible_pools(user).values_list("name", flat=True),
        "owners": colleagues(user).values_list("username", flat=True),
    }
    return render(request, "jobs/list.html", context | choices)


def older_than(job_id: str, jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Return the jobs after one in the list.

    Paging by position needs no count, and new jobs shift no page.
    """
    last = Job.objects.filter(pk=job_id).only("created_at").first() if job_id.isalnum() else None
    if last is None:
        return jobs
    return jobs.filter(created_at__lte=last.created_at).exclude(created_at=last.created_at, id__gte=last.id)


def colleagues(user: User) -> QuerySet[User]:
    members = Membership.objects.filter(workspace__in=workspaces_for(user)).values("user")
    return User.objects.filter(Q(pk__in=members) | Q(is_superuser=True)).exclude(pk=user.pk)
