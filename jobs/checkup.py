"""The steps of a pool's check-up that take a job: a dry run of its pod, and a trial."""

from collections.abc import Iterator
from functools import partial

from django.utils.translation import gettext as _

from core.languages import in_readers_language
from jobs.lifecycle.trial import Trial, trial_plan
from jobs.planning.render.objects import Manifest
from jobs.planning.render.samples import sample_pod
from jobs.submission.preflight.quota import passes_with_time
from jobs.tasks import run_trial
from pools import connection
from pools.checkup import Check
from pools.checkup.steps import Step
from pools.kube import KubeClient, Refused
from pools.models import Pool
from pools.namespaces import health


def steps(pool: Pool, cluster: KubeClient) -> list[Step]:
    plan, trial = trial_plan(pool), Trial.latest_or_started(pool, run_trial)
    found: list[Step] = [
        (_("Pods"), partial(_dry_run, _("Pods"), cluster, sample_pod(plan, plan.leader))),
        (_("Trial job"), partial(_report, trial)),
    ]
    grants = pool.grants.exclude(namespace__in=("", pool.namespace)).select_related("workspace")
    for name, workspace in {grant.namespace: grant.workspace for grant in grants}.items():
        plan, topic = trial_plan(pool, workspace), f"{_('Pods')} ({name})"
        pod = sample_pod(plan, plan.leader)
        found.append((topic, partial(_dry_run_if_usable, topic, connection.for_page(pool, name), pod)))
    return found


def _dry_run_if_usable(topic: str, cluster: KubeClient, pod: Manifest) -> Iterator[Check]:
    if not health.problem(cluster):  # Another step reports that.
        yield from _dry_run(topic, cluster, pod)


def _dry_run(topic: str, cluster: KubeClient, pod: Manifest) -> Iterator[Check]:
    """Have the namespace's Pod Security level and policies judge a pod."""
    pod["metadata"]["name"] += "-sample"  # The trial's own may be there.
    try:
        cluster.create(pod, dry_run=True)
    except Refused as refusal:
        mend = ""
        if cluster.pool.allows_root and 'PodSecurity "restricted' in refusal.message:
            mend = _("In the settings, stop jobs from running as root. Their pods then meet that level.")
        message = _("The namespace would refuse a job's pod: %s") % refusal.message
        yield Check(topic, "warning" if passes_with_time(refusal.message) else "error", message, mend)
    else:
        yield Check(topic, "ok", _("The namespace takes a job's pod."))


def _report(trial: Trial) -> Iterator[Check]:
    topic, detail = _("Trial job"), in_readers_language(trial.detail)
    if trial.result == "running":
        yield Check(topic, "note", _("A small job is being started in the pool."), pending=True)
    elif trial.result == "started":
        yield Check(
            topic, "ok", _("A small job without accelerators started, in the way that all jobs here do.")
        )
    elif trial.result == "failed":
        yield Check(topic, "error", _("A small job showed a fault."), detail)
    else:
        yield Check(
            topic, "warning", _("It is not known whether jobs start here: a small one has not."), detail
        )
