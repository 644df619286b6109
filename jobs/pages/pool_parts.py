"""What a pool's pages show and do that needs jobs: who holds its cards, failures by node, the test job."""

import shlex
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from accounts.access import SignedInRequest, site_admin_required
from accounts.consistency import one_moment
from jobs import actions
from jobs.access import visible_jobs
from jobs.files.checks.mounts import why_unmountable
from jobs.findings import Invalid
from jobs.models import Instance, InstanceState
from jobs.preflight.targets import find_workspace
from jobs.render.local_files import link_path
from jobs.spec import Mount
from pools.pages.common import visible_pool
from pools.snapshot import PoolSnapshot

MOST_HOLDERS = 100
MOST_NODES = 50
FAILURE_DAYS = 7
MOST_TEST_MOUNTS = 32


@require_safe
@one_moment()
def holders(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    held = found.allocations.filter(released_at=None)
    jobs = visible_jobs(request.user).select_related("owner", "workspace").defer("spec", "secrets")
    visible = jobs.filter(pk__in=held.values("job_id")).in_bulk()
    allocations = list(held.order_by("-cards", "created_at").only("job_id", "cards", "created_at", "pool"))
    shown = [each for each in allocations if each.job_id in visible][:MOST_HOLDERS]
    nodes = defaultdict(set)
    instances = Instance.objects.filter(
        pool=found.name, attempt__job__in=[each.job_id for each in shown], attempt__released_at=None
    )
    for job_id, node in instances.exclude(node="").values_list("attempt__job", "node"):
        nodes[job_id].add(node)
    context = {
        "holders": [(visible[each.job_id], each, sorted(nodes[each.job_id])) for each in shown],
        "other_jobs": len(allocations) - len(shown),
        "other_cards": sum(each.cards for each in allocations) - sum(each.cards for each in shown),
    }
    return render(request, "jobs/pool/holders.html", context)


@require_safe
@site_admin_required
@one_moment()
def failures(request: SignedInRequest, pool: str) -> HttpResponse:
    failed = Instance.objects.filter(
        pool=visible_pool(request, pool).name,
        state=InstanceState.FAILED,
        finished_at__gte=timezone.now() - timedelta(days=FAILURE_DAYS),
    ).exclude(node="")
    # Counted in jobs: one bug fails every rank, but a bad node fails job after job.
    by_node = failed.values("node").annotate(jobs=Count("attempt__job", distinct=True), last=Max("id"))
    rows = list(by_node.order_by("-jobs", "node")[:MOST_NODES])
    last = (
        failed.select_related("attempt__job").defer("attempt__launch").in_bulk([row["last"] for row in rows])
    )
    context = {"nodes": [(row["jobs"], last[row["last"]]) for row in rows], "days": FAILURE_DAYS}
    return render(request, "jobs/pool/failures.html", context)


@require_POST
@site_admin_required
def run_test_job(request: SignedInRequest, pool: str) -> HttpResponse:
    tested = visible_pool(request, pool)
    try:
        workspace = find_workspace(request.user, request.POST.get("workspace", "").strip())
        spec = spec_of_test(tested.snapshot(workspace), request.POST.get("image", ""))
        return redirect(actions.submit(request.user, spec | {"workspace": workspace.name}))
    except Invalid as invalid:
        for finding in invalid.findings:
            no_image = finding.field.endswith(".image") and not request.POST.get("image", "").strip()
            messages.error(request, _("Name an image for the test job.") if no_image else finding.message)
        return redirect("pools:checkup", tested.name)


def spec_of_test(pool: PoolSnapshot, image: str) -> dict[str, Any]:
    """A job without cards, which lists each storage that the workspace can mount."""
    names = [each.name for each in pool.storage.values() if not why_unmountable(each, pool)]
    mounts = [Mount(storage=name, path=f"/mnt/{name}", read_only=True) for name in names[:MOST_TEST_MOUNTS]]
    lines = ["set -e", 'echo "Running as user $(id -u) on $(uname -m)."']
    for path in (shlex.quote(link_path(mount) if pool.local else mount.path) for mount in mounts):
        lines += [f"echo {path}:", f"listing=$(ls {path})", 'echo "$listing" | head -n 10']
    command = "\n".join([*lines, "echo 'The pool works.'"])
    task: dict[str, Any] = {"pool": pool.name, "image": image, "command": command, "resources": {}}
    task["mounts"] = [mount.model_dump() for mount in mounts]
    name = _("Test of pool %(pool)s") % {"pool": pool.name}
    return {"name": name, "kind": "single", "time_limit_seconds": 300, "tasks": [task]}
