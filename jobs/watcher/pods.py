"""Watches a pool's pods in one namespace, feeds the log collector, and enqueues jobs whose pods change."""

from collections import Counter
from contextlib import aclosing

import orjson

from jobs.planning.render import labels
from jobs.watcher.code_sender import CodeSender
from jobs.watcher.collector import Collector
from jobs.watcher.debouncer import Debouncer
from pools.kube import AsyncKubeClient
from pools.models import Pool


class PodWatch:
    def __init__(
        self, pool: Pool, namespace: str, installation: str, collector: Collector, debouncer: Debouncer
    ) -> None:
        self.pool, self.namespace, self.collector, self.debouncer = pool, namespace, collector, debouncer
        ours = {labels.INSTALLATION: installation, labels.POOL: pool.name}
        self.selector = f"{labels.selector(ours)},{labels.JOB}"
        self.known: dict[str, tuple[int, dict]] = {}  # By UID: the pod's fingerprint, and who it is.
        self.sender = CodeSender(pool, namespace)
        self.sizes: Counter[str] = Counter()
        self.pending: dict[str, set[str]] = {}  # By job: the UIDs of its pending pods.

    async def follow(self) -> None:
        first_list = True
        async with (
            AsyncKubeClient(self.pool, namespace=self.namespace) as cluster,
            aclosing(cluster.watch("v1", "Pod", self.selector)) as changes,
        ):
            async for change, subject in changes:
                if change == "SYNC":
                    self._sync(subject)
                    if first_list:  # Pods may have come and gone while nobody watched.
                        await self.debouncer.enqueue_pool(self.pool.name)
                    first_list = False
                elif change == "DELETED":
                    self._gone(subject)
                else:
                    self._seen(subject)
                del subject

    def _sync(self, pods: list[dict]) -> None:
        for uid in self.known.keys() - {pod["metadata"]["uid"] for pod in pods}:
            self._gone(self.known[uid][1])
        for pod in pods:
            self._seen(pod)

    def _seen(self, pod: dict) -> None:
        metadata = pod["metadata"]
        uid, job_id, mark = metadata["uid"], metadata["labels"][labels.JOB], fingerprint(pod)
        self.collector.pod_seen(self.pool, self.namespace, pod)
        if uid not in self.known:
            self.sizes[job_id] += 1
        elif self.known[uid][0] == mark:
            return
        self.known[uid] = mark, {"metadata": {name: metadata[name] for name in ("uid", "name", "labels")}}
        self.sender.pod_seen(pod, self.sizes[job_id])
        phase = pod.get("status", {}).get("phase")
        self._note_pending(job_id, uid, phase == "Pending")
        healthy = phase in ("Pending", "Running") and "deletionTimestamp" not in metadata
        if not (healthy and _is_untouched(pod)):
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
        self.debouncer.enqueue(job_id, self.sizes[job_id])
        if self.known.pop(pod["metadata"]["uid"], None):
            self.sizes[job_id] -= 1
            if not self.sizes[job_id]:
                del self.sizes[job_id]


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
