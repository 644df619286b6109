"""Watches a pool's pods in one namespace, feeds the log collector, and enqueues jobs whose pods change."""

from collections import Counter
from collections.abc import Callable
from contextlib import aclosing
from typing import NamedTuple

import orjson

from jobs.planning.render import labels
from jobs.watcher.code_sender import CodeSender
from jobs.watcher.collector import Collector
from jobs.watcher.debouncer import Debouncer
from pools.kube import AsyncKubeClient
from pools.models import Pool


class KnownPod(NamedTuple):
    fingerprint: int
    name: str
    job_id: str
    attempt: str

    def as_pod(self, uid: str) -> dict:
        own_labels = {labels.JOB: self.job_id, labels.ATTEMPT: self.attempt}
        return {"metadata": {"uid": uid, "name": self.name, "labels": own_labels}}


class PodWatch:
    """Every watcher has one for each namespace, and acts only on the jobs of its own shards."""

    def __init__(
        self,
        pool: Pool,
        namespace: str,
        installation: str,
        collector: Collector,
        debouncer: Debouncer,
        has_job: Callable[[str], bool],
    ) -> None:
        self.pool, self.namespace, self.collector, self.debouncer = pool, namespace, collector, debouncer
        self.has_job = has_job
        ours = {labels.INSTALLATION: installation, labels.POOL: pool.name}
        self.selector = f"{labels.selector(ours)},{labels.JOB}"
        self.known: dict[str, KnownPod] = {}  # By UID.
        self.steady: set[str] = set()
        self.has_listed = False
        self.sender = CodeSender(pool, namespace, has_job)
        self.sizes: Counter[str] = Counter()
        self.pending: dict[str, set[str]] = {}  # By job: the UIDs of its pending pods.

    async def follow(self, on_listed: Callable[[], None]) -> None:
        """After a list, `on_listed` must look for the jobs whose pods came or went unseen."""
        async with (
            AsyncKubeClient(self.pool, namespace=self.namespace) as cluster,
            aclosing(cluster.watch("v1", "Pod", self.selector, reduce=self._listed)) as changes,
        ):
            async for change, subject in changes:
                if change == "SYNC":
                    for uid in self.known.keys() - set(subject):
                        self._gone(self.known[uid].as_pod(uid))
                    self.has_listed = True
                    on_listed()
                elif change == "DELETED":
                    self._gone(subject)
                else:
                    self._seen(subject)
                del subject

    def _listed(self, pod: dict) -> str:
        self._seen(pod, is_listed=True)
        return pod["metadata"]["uid"]

    def _seen(self, pod: dict, is_listed: bool = False) -> None:
        metadata = pod["metadata"]
        uid, job_id, mark = metadata["uid"], metadata["labels"][labels.JOB], fingerprint(pod)
        self.collector.pod_seen(self.pool, self.namespace, pod)
        if is_new := uid not in self.known:
            self.sizes[job_id] += 1
        elif self.known[uid].fingerprint == mark:
            return
        self.known[uid] = KnownPod(mark, metadata["name"], job_id, metadata["labels"][labels.ATTEMPT])
        (self.steady.add if _is_steady(pod) else self.steady.discard)(uid)
        self.sender.pod_seen(pod, self.sizes[job_id])
        phase = pod.get("status", {}).get("phase")
        self._note_pending(job_id, uid, phase == "Pending")
        healthy = phase in ("Pending", "Running") and "deletionTimestamp" not in metadata
        is_news = not ((healthy and _is_untouched(pod)) or (is_listed and is_new and uid in self.steady))
        if is_news and self.has_job(job_id):
            self.debouncer.enqueue(
                job_id, self.sizes[job_id], only_progress=healthy and job_id in self.pending
            )

    def _note_pending(self, job_id: str, uid: str, is_pending: bool) -> None:
        uids = self.pending.pop(job_id, set())
        (uids.add if is_pending else uids.discard)(uid)
        if uids:
            self.pending[job_id] = uids

    def _gone(self, pod: dict) -> None:
        job_id = pod["metadata"]["labels"][labels.JOB]
        self.collector.pod_gone(pod)
        self.sender.pod_gone(pod)
        self._note_pending(job_id, pod["metadata"]["uid"], False)
        self.steady.discard(pod["metadata"]["uid"])
        if self.has_job(job_id):
            self.debouncer.enqueue(job_id, self.sizes[job_id])
        if self.known.pop(pod["metadata"]["uid"], None):
            self.sizes[job_id] -= 1
            if not self.sizes[job_id]:
                del self.sizes[job_id]


def _is_steady(pod: dict) -> bool:
    """Return whether all its containers run and are ready, and nothing says that it will be disturbed."""
    status = pod.get("status", {})
    conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
    return (
        status.get("phase") == "Running"
        and "deletionTimestamp" not in pod["metadata"]
        and all(each.get("ready") for each in status.get("containerStatuses") or [{}])
        and conditions.get("Ready", "True") == "True"
        and conditions.get("DisruptionTarget") != "True"
    )


def _is_untouched(pod: dict) -> bool:
    """Return whether the pod is still as the reconciler made it. Any scheduler's verdict adds a condition."""
    status = pod.get("status", {})
    return status.get("phase") == "Pending" and "conditions" not in status and not pod["spec"].get("nodeName")


def fingerprint(pod: dict) -> int:
    """Hash what matters of a pod.

    What the reconciler itself sets is left out, so that its patches do not enqueue the job.
    """
    spec = pod["spec"]
    deleted = "deletionTimestamp" in pod["metadata"]
    return hash(orjson.dumps([pod.get("status"), spec.get("nodeName"), spec.get("schedulingGates"), deleted]))
