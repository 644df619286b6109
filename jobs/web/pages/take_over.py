"""Where a site admin makes a restored or copied console the one that runs a pool."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from accounts.access import SignedInRequest, site_admin_required
from jobs.lifecycle import orphans
from pools.kube import ClusterError
from pools.web.pages.common import visible_pool


@require_http_methods(["GET", "POST"])
@site_admin_required
def take_over(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    if not found.superseded:
        return redirect(found)
    try:
        if request.method == "GET":
            context = {"pool": found, "instances": orphans.unknown_instances(found)}
            return render(request, "jobs/pool/take_over.html", context)
        orphans.take_over(request.user, found)
        messages.success(request, _("This console now runs pool %s.") % found)
    except ClusterError as error:
        messages.error(request, error.message)
    return redirect(found)
