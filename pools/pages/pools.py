"""The list of pools, and an admin's pages for a pool as a whole."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from accounts.pages.submitting import attempt
from pools import access, changes, checkup, rbac
from pools.capacity.usage import usages
from pools.forms.pool import NewPoolForm, SettingsForm
from pools.forms.small import NamespaceForm
from pools.models import Pool
from pools.pages.common import edit, live, remove, visible_pool


@require_GET
def index(request: SignedInRequest) -> HttpResponse:
    rows = usages(list(access.visible_pools(request.user)))
    has_cluster = any(not row.pool.local for row in rows)
    return live(request, "list.html", {"rows": rows, "has_cluster": has_cluster})


@site_admin_required
def new(request: SignedInRequest) -> HttpResponse:
    pool = Pool()
    return edit(request, NewPoolForm, pool, lambda: reverse("pools:checkup", args=[pool]), "pools/new.html")


@site_admin_required
def settings(request: SignedInRequest, pool: str) -> HttpResponse:
    # The form changes its instance even when it fails, so the page's heading has a copy of its own.
    shown, edited = visible_pool(request, pool), visible_pool(request, pool)
    return edit(request, SettingsForm, edited, request.path, "pools/settings.html", pool=shown)


@site_admin_required
@require_POST
def close(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    found.closed = "reopen" not in request.POST
    done = (
        _("The pool is closed to new jobs. Running ones go on.") if found.closed else _("The pool is open.")
    )
    attempt(request, lambda: changes.save(request.user, found), done)
    return redirect(found)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    return redirect("pools:list" if remove(request, found) else found)


@site_admin_required
@require_GET
def check_up(request: SignedInRequest, pool: str) -> HttpResponse:
    """The page comes at once and asks for the results, so that a dead cluster does not hold it up."""
    found = visible_pool(request, pool)
    checks = checkup.run(found) if "HX-Request" in request.headers else []
    context = {
        "pool": found,
        "checks": checks,
        "errors": sum(check.result == "error" for check in checks),
        "warnings": sum(check.result == "warning" for check in checks),
        "test_image": found.tools_image or next(iter(found.images), ""),
    }
    return live(request, "checkup.html", context)


@site_admin_required
@require_GET
def rights(request: SignedInRequest) -> HttpResponse:
    form = NamespaceForm({"namespace": request.GET.get("namespace", "").strip().lower() or rbac.ACCOUNT})
    if not form.is_valid():
        return render(request, "pools/rbac.html", {"form": form})
    namespace = form.cleaned_data["namespace"]
    manifest = rbac.manifest_text(namespace)
    if "download" in request.GET:
        saved_as = {"Content-Disposition": 'attachment; filename="trainshed-rbac.yaml"'}
        return HttpResponse(manifest, content_type="application/yaml", headers=saved_as)
    context = {
        "form": form,
        "namespace": namespace,
        "manifest": manifest,
        "commands": rbac.commands(namespace),
    }
    return render(request, "pools/rbac.html", context)
