from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from core.forms.submitting import run_action
from pools import access
from pools.capacity.usage import usages
from pools.connectivity.report import ConnectivityReport
from pools.connectivity.start import start
from pools.models import Federation
from pools.web.forms.small import FederationForm
from pools.web.pages.common import edit, live, remove


def _visible(request: SignedInRequest) -> QuerySet[Federation]:
    shown = Prefetch("pools", access.visible_pools(request.user), to_attr="shown_pools")
    return access.visible_federations(request.user).prefetch_related("pools", shown)


@require_GET
def index(request: SignedInRequest) -> HttpResponse:
    return render(request, "pools/federations.html", {"federations": _visible(request)})


@require_GET
def detail(request: SignedInRequest, federation: str) -> HttpResponse:
    found = get_object_or_404(_visible(request), name__iexact=federation)
    rows = usages(list(access.visible_pools(request.user).filter(federations=found)))
    report = ConnectivityReport.of(found)
    context = {
        "federation": found,
        "rows": rows,
        "down": [row.pool.name for row in rows if row.pool in found.pools_down],
        "report": report,
        "changed": report and not report.describes(found),
        "outdated": report and report.outdated(found),
    }
    return live(request, "federation.html", context)


@site_admin_required
def change(request: SignedInRequest, federation: str = "") -> HttpResponse:
    found = get_object_or_404(Federation, name=federation) if federation else Federation()
    title = _("Federation %s") % federation if federation else _("New federation")
    back = reverse("pools:federations")
    return edit(
        request,
        FederationForm,
        found,
        found.get_absolute_url,
        title=title,
        back=back,
        back_label=_("Federations"),
    )


@site_admin_required
@require_POST
def test_connectivity(request: SignedInRequest, federation: str) -> HttpResponse:
    found, image = get_object_or_404(Federation, name=federation), request.POST.get("image", "").strip()
    run_action(request, _("The probe pods are starting."), start, found, image)
    return redirect(found)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, federation: str) -> HttpResponse:
    remove(request, get_object_or_404(Federation, name=federation))
    return redirect("pools:federations")
