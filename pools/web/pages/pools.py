"""The list of pools, and an admin's pages for a pool as a whole."""

from contextlib import suppress

from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET, require_POST

from accounts.access import SignedInRequest, site_admin_required
from core.forms.submitting import run_action
from pools import access, changes, checkup, connection, rbac
from pools.capacity.usage import usages
from pools.kube import ClusterError
from pools.models import Pool
from pools.rights import user_name
from pools.web.forms.pool import NewPoolForm, SettingsForm
from pools.web.forms.small import NamespaceForm
from pools.web.pages.common import edit, live, remove, visible_pool


@require_GET
def index(request: SignedInRequest) -> HttpResponse:
    rows = usages(list(access.visible_pools(request.user)))
    has_cluster = any(not row.pool.local for row in rows)
    return live(request, "list.html", {"rows": rows, "has_cluster": has_cluster})


@site_admin_required
def new(request: SignedInRequest) -> HttpResponse:
    pool, initial = Pool(), {"namespace": request.GET.get("namespace", "").strip().lower()}
    return edit(
        request, NewPoolForm, pool, lambda: reverse("pools:checkup", args=[pool]), "pools/new.html", initial
    )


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
    run_action(request, done, changes.save, found)
    return redirect(found)


@site_admin_required
@require_POST
def delete(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    return redirect("pools:list" if remove(request, found) else found)


@site_admin_required
@require_GET
def check_up(request: SignedInRequest, pool: str) -> HttpResponse:
    """Show the check-up.

    The page comes at once and asks for the results, so that a dead cluster does not hold it up.
    """
    found = visible_pool(request, pool)
    checks = checkup.run(found) if "HX-Request" in request.headers else []
    context = {
        "pool": found,
        "checks": checks,
        "errors": sum(check.result == "error" for check in checks),
        "warnings": sum(check.result == "warning" for check in checks),
        "pending": any(check.pending for check in checks),
        "test_image": found.tools_image or next(iter(found.images), ""),
    }
    return live(request, "checkup.html", context)


@site_admin_required
@require_GET
def rights(request: SignedInRequest) -> HttpResponse:
    """Show the RBAC manifest of a new pool, or with `pool`, that of a namespace for one of its grants."""
    typed = request.GET.get("namespace", "").strip().lower()
    if name := request.GET.get("pool", "").replace("\0", "").strip():
        return _team_rights(request, visible_pool(request, name), typed)
    form = NamespaceForm({"namespace": typed or rbac.ACCOUNT})
    if not form.is_valid():
        return render(request, "pools/rbac.html", {"form": form, "problems": form.errors["namespace"]})
    namespace = form.cleaned_data["namespace"]
    manifest = rbac.manifest_text(namespace)
    if "download" in request.GET:
        return _download(manifest)
    context = {
        "form": form,
        "namespace": namespace,
        "manifest": manifest,
        "commands": rbac.commands(namespace),
    }
    return render(request, "pools/rbac.html", context)


def _team_rights(request: SignedInRequest, pool: Pool, namespace: str) -> HttpResponse:
    if pool.local:
        raise Http404
    form, template = NamespaceForm({"namespace": namespace or "team"}), "pools/team_rbac.html"
    if not form.is_valid():
        return render(request, template, {"pool": pool, "form": form, "problems": form.errors["namespace"]})
    user = None
    with suppress(ClusterError):
        user = user_name(connection.for_page(pool))
    usual = f"{rbac.SERVICE_ACCOUNTS}{pool.namespace}:{rbac.ACCOUNT}"
    manifest = rbac.team_manifest_text(pool.name, user or usual, form.cleaned_data["namespace"])
    if "download" in request.GET:
        return _download(manifest)
    return render(request, template, {"pool": pool, "form": form, "manifest": manifest, "guessed": not user})


def _download(manifest: str) -> HttpResponse:
    saved_as = {"Content-Disposition": 'attachment; filename="trainshed-rbac.yaml"'}
    return HttpResponse(manifest, content_type="application/yaml", headers=saved_as)
