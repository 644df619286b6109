"""What a pool's pages show and do that needs jobs: who holds its cards, and the test job."""

import shlex
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from accounts.access import SignedInRequest, site_admin_required
from core.database import read_snapshot
from jobs.models import Instance
from jobs.models.access import visible_jobs
from jobs.planning import Invalid
from jobs.planning.render.process import link_path
from jobs.planning.spec import Mount
from jobs.submission import actions
from jobs.submission.preflight.files.mounts import why_unmountable
from jobs.submission.preflight.targets import find_workspace
from jobs.usage import totals
from pools.snapshot import PoolSnapshot
from pools.web.pages.common import visible_pool

MOST_HOLDERS = 100
IDLE = timedelta(minutes=1)
MOST_TEST_MOUNTS = 32


@require_safe
@read_snapshot()
def holders(request: SignedInRequest, pool: str) -> HttpResponse:
    found = visible_pool(request, pool)
    held = found.allocations.filter(released_at=None).annotate(job_id=F("attempt__job"))
    jobs = visible_jobs(request.user).select_related("owner", "workspace").defer("spec", "secrets")
    visible = jobs.filter(pk__in=held.values("job_id")).in_bulk()
    allocations = list(held.order_by("-cards", "created_at").only("cards", "created_at", "pool"))
    in_all, used = totals.of_pool(found.name)
    idle = {
        job_id for job_id, each in used.items() if each.idle_since and each.idle_since < timezone.now() - IDLE
    }
    shown = [each for each in allocations if each.job_id in visible]
    shown = sorted(shown, key=lambda each: each.job_id not in idle)[:MOST_HOLDERS]
    nodes = defaultdict(set)
    instances = Instance.objects.filter(pool=found.name, attempt__allocations__in=shown)
    for job_id, node in instances.exclude(node="").values_list("attempt__job", "node"):
        nodes[job_id].add(node)
    context = {
        "holders": [
            (visible[each.job_id], each, sorted(nodes[each.job_id]), used.get(each.job_id)) for each in shown
        ],
        "idle": idle,
        "idle_cards": sum(each.cards for each in allocations if each.job_id in idle),
        "in_all": in_all,
        "pool": found,
        "other_jobs": len(allocations) - len(shown),
        "other_cards": sum(each.cards for each in allocations) - sum(each.cards for each in shown),
    }
    return render(request, "jobs/pool/holders.html", context)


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
    """Return a job without cards, which lists each storage that the workspace can mount."""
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
