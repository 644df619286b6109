from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from accounts.pages.submitting import attempt
from pools import access
from pools.capacity.usage import usages
from pools.connectivity.report import Report
from pools.connectivity.start import start
from pools.forms.small import FederationForm
from pools.models import Federation
from pools.pages.common import edit, live, remove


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
    report = Report.of(found)
    outdated = report and (report.network, report.pools) != (found.network, [row.pool.name for row in rows])
    return live(
        request,
        "federation.html",
        {"federation": found, "rows": rows, "report": report, "outdated": outdated},
    )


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
    attempt(request, lambda: start(request.user, found, image), _("The probe pods are starting."))
    return redirect(found)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, federation: str) -> HttpResponse:
    remove(request, get_object_or_404(Federation, name=federation))
    return redirect("pools:federations")
