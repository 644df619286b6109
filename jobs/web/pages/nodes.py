"""The part of a pool's page that shows its faulty nodes, and its buttons."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from accounts.access import SignedInRequest, site_admin_required
from core.database import read_snapshot
from jobs.nodes import requests
from jobs.nodes.report import health_of
from jobs.planning import Invalid
from pools.web.pages.common import visible_pool

MOST_NODES = 50


@require_safe
@site_admin_required
@read_snapshot()
def health(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    report = health_of(found)
    context = {
        "pool": found,
        "nodes": report["nodes"][:MOST_NODES],
        "test": next(iter(report["tests"]), None),
        "testable": {node.name for node in requests.testable_nodes(found)},
    }
    return render(request, "jobs/pool/node_health.html", context)


@require_POST
@site_admin_required
def act(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    try:
        if node := request.POST.get("reopen"):
            requests.reopen(request.user, found, node)
            messages.success(request, _("%s takes new jobs again.") % node)
        else:
            requests.request_test(
                request.user, found, [name for name in request.POST.getlist("test") if name]
            )
    except Invalid as refusal:
        messages.error(request, refusal.findings[0].message)
    return redirect(f"{found.get_absolute_url()}#node-health")
