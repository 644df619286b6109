"""A JobSet: groups of indexed Jobs, whose pods find each other by host names that do not exist here."""

import re
from typing import Any

from django.utils.translation import gettext as _

from jobs.planning import KINDS
from jobs.submission.importers.context import Context
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.outline import Outline, Replicas, run_policy
from jobs.submission.importers.tree import YamlNode, refusal

LEADERS_ADDRESS = {"jax": "$JAX_COORDINATOR_ADDRESS"}


def job_set(document: YamlNode, context: Context) -> Outline:
    spec, notes = document.at("spec"), context.notes
    jobs = jobs_that_run_together(spec, notes)
    counts = {job: count_pods(job, notes) for job in jobs}
    leader = find_leader(spec, counts)
    kind = guess_kind(jobs, sum(counts.values()), leader)
    notes.add(_("A JobSet does not name its framework; it was taken for %(kind)s."), kind=kind)
    first_role, *others = (role.name for role in KINDS[kind].roles)
    replicas = [
        Replicas(first_role if job is leader or not others else "worker", count, pod_spec(job).at("template"))
        for job, count in counts.items()
    ]
    workers = [job for job in jobs if job is not leader and counts[job]]
    settings = run_policy(spec, context) | success_policy(spec.at("successPolicy"), leader, jobs, notes)
    if spec.at("failurePolicy"):
        settings |= run_policy(spec.at("failurePolicy"), context, retries="maxRestarts")
    if limits := [
        seconds for job in jobs if (seconds := notes.number(pod_spec(job).at("activeDeadlineSeconds")))
    ]:
        settings["time_limit_seconds"] = min(limits)
    note_host_names(document, jobs, kind, notes)
    return Outline(
        kind, replicas, settings, {"JOB_COMPLETION_INDEX": completion_index(workers, leader, notes)}
    )


def pod_spec(job: YamlNode) -> YamlNode:
    return job.at("template", "spec")


def jobs_that_run_together(spec: YamlNode, notes: Notes) -> list[YamlNode]:
    """Return the replicated jobs, without those that must be complete before another starts."""
    jobs = spec.at("replicatedJobs").entries()
    awaited = [each for job in jobs for each in job.at("dependsOn").entries()]
    earlier = {each.at("name").word() for each in awaited if each.at("status").word().lower() == "complete"}
    together = [job for job in jobs if job.at("name").word() not in earlier]
    if not together:
        raise refusal(
            spec.line, _("The job has no spec.%(key)s. Check the indentation."), key="replicatedJobs"
        )
    for job in (each for each in jobs if each not in together and each.take()):
        message = _("“%(name)s” was left out. Submit it by itself, and have this job run after it.")
        notes.add(message, job, name=job.at("name").word())
    for order in (spec.at("startupPolicy"), *(job.at("dependsOn") for job in together)):
        if order.take():
            notes.add(_("%(name)s was left out: all instances start together."), order, name=order.name)
    return together


def pods_per_job(job: YamlNode, notes: Notes) -> int:
    at_once, in_all = (notes.number(pod_spec(job).at(key)) for key in ("parallelism", "completions"))
    if (in_all or 0) > (at_once or 1):
        notes.add(_("completions was left out: every instance runs once."), pod_spec(job).at("completions"))
    return min(at_once or 1, in_all or at_once or 1)


def count_pods(job: YamlNode, notes: Notes) -> int:
    pod_spec(job).at("completionMode").take()
    if notes.number(node := pod_spec(job).at("backoffLimit")):
        notes.add(_("A Job's own backoffLimit was left out: no instance restarts alone."), node)
    replicas = notes.number(job.at("replicas"))
    return (1 if replicas is None else replicas) * pods_per_job(job, notes)


def find_leader(spec: YamlNode, counts: dict[YamlNode, int]) -> YamlNode | None:
    """Return the replicated job of one pod that leads others: the coordinator, or else the first such."""
    alone = [job for job, count in counts.items() if count == 1 and len(counts) > 1]
    named = spec.at("coordinator", "replicatedJob").plain()
    leader = next((job for job in alone if named in (None, job.at("name").word())), None)
    if leader:
        spec.at("coordinator").take()
    return leader


def guess_kind(jobs: list[YamlNode], pods: int, leader: YamlNode | None) -> str:
    if pods <= 1:
        return "single"
    if leader and re.search(r"\bmpi(run|exec)\b", leader.all_text()):
        return "mpi"
    text = "\n".join(job.all_text() for job in jobs).lower()
    return "jax" if re.search(r"(?<![a-z])(jax|maxtext)(?![a-z])", text) else "pytorch"


def completion_index(workers: list[YamlNode], leader: YamlNode | None, notes: Notes) -> str:
    """Return shell text for a pod's index within its own Job."""
    size = pods_per_job(workers[0], notes) if workers else 1
    return (
        f"$((TRAINSHED_RANK ? (TRAINSHED_RANK - 1) % {size} : 0))"
        if leader
        else f"$((TRAINSHED_RANK % {size}))"
    )


def success_policy(
    policy: YamlNode, leader: YamlNode | None, jobs: list[YamlNode], notes: Notes
) -> dict[str, Any]:
    everyone = {job.at("name").word() for job in jobs}
    targets = {each.word() for each in policy.at("targetReplicatedJobs").entries()} or everyone
    any_will_do = policy.at("operator").word().lower() == "any"
    if leader and targets == {leader.at("name").word()}:
        return {"success_policy": "leader"}
    if any_will_do or targets != everyone:
        notes.add(_("successPolicy was left out: the job succeeds when all its instances do."), policy)
    return {}


def note_host_names(document: YamlNode, jobs: list[YamlNode], kind: str, notes: Notes) -> None:
    name = document.at("metadata", "name").word()
    stems = "|".join(re.escape(f"{name}-{job.at('name').word()}-") for job in jobs)
    for job in jobs:
        if host := re.search(rf"(?:{stems})[\w${{}}().-]*", job.all_text()):
            message = _(
                "There is no host %(host)s here. Where it is still named, use %(variable)s for rank 0."
            )
            notes.add(message, job, host=host[0], variable=LEADERS_ADDRESS.get(kind, "$MASTER_ADDR"))
    if document.at("spec", "network").take():
        message = _("%(name)s was left out: Trainshed or the pool sets it.")
        notes.add(message, document.at("spec", "network"), name="network")
