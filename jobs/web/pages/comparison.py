from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from accounts.access import SignedInRequest
from jobs.logs.curves.figures import chart_order
from jobs.planning import Invalid
from jobs.web.columns import METRICS, Column, columns_of, values_of
from jobs.web.comparison import differences, named_jobs


@require_safe
@vary_on_headers("HX-Request")
def compare(request: SignedInRequest) -> HttpResponse:
    try:
        jobs, missing = named_jobs(request.user, request.GET.getlist("job"))
    except Invalid as refusal:
        return render(request, "jobs/compare/page.html", {"problem": refusal.findings[0].message}, status=400)
    values = values_of(jobs)
    names = sorted({each.name for each in columns_of(values) if each.relation == METRICS}, key=chart_order)
    context = {
        "jobs": jobs,
        "ids": ",".join(job.pk for job in jobs),
        "missing": missing,
        "metrics": [(name, [each.get(Column(METRICS, name)) for each in values]) for name in names],
        "differences": differences(jobs),
        "has_secrets": any(job.spec.get("secret_env") for job in jobs),
    }
    return render(
        request, f"jobs/compare/{'table' if 'HX-Request' in request.headers else 'page'}.html", context
    )
