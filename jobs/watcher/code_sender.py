"""Sends an upload that is too large for a Secret into each pod that waits for it, through exec."""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from channels.db import database_sync_to_async

from core.languages import gettext as _
from core.resilience import logging_errors
from jobs.files.origins import Missing, find_upload
from jobs.models import Instance, Job, Why, because
from jobs.models.timeline import announce, timeline_event
from jobs.planning import JobSpec
from jobs.planning.render import labels
from jobs.planning.render.code import CONTAINER
from jobs.planning.render.fetching import INBOX_VARIABLE
from jobs.runtime import script
from jobs.watcher.disk import on_disk
from jobs.watcher.loops import in_database, wait_for_event
from pools.kube import AsyncKubeClient, ClusterError, Shell, Unreachable
from pools.kube.async_client import FRAME_BYTES
from pools.models import Pool

AT_ONCE = 8
BLOCK_BYTES = 1024**2
SILENCE_SECONDS = 60
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1, 30
FAILURES_BEFORE_WARNING = 3
# A node takes up to a second to report a container's start. A small job's pods are tried before that.
EARLY_PODS, EARLY_SECONDS, EARLY_PAUSE_SECONDS = 8, 2, 0.1


@dataclass
class Recipient:
    job_id: str
    name: str
    early_until: float = 0
    is_running: bool = False
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class CodeSender:
    """Serves one namespace of a pool. It keeps no state that the pods do not show."""

    def __init__(self, pool: Pool, namespace: str, has_job: Callable[[str], bool]) -> None:
        self._has_job = has_job
        self._pool, self._namespace = pool, namespace
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._waiting: dict[str, tuple[Recipient, asyncio.Task]] = {}  # By the pod's UID.
        self._warned: set[str] = set()  # Jobs.

    async def run(self) -> None:
        """Wait until cancelled, and then end every transfer."""
        try:
            await asyncio.Event().wait()
        finally:
            for _recipient, task in self._waiting.values():
                task.cancel()

    def pod_seen(self, pod: dict, pods_of_job: int) -> None:
        metadata, state = pod["metadata"], _receiver_state(pod)
        if not state or "terminated" in state:
            self.pod_gone(pod)
            return
        if metadata["uid"] not in self._waiting:
            new = Recipient(metadata["labels"][labels.JOB], metadata["name"])
            self._waiting[metadata["uid"]] = new, asyncio.create_task(self._serve(new))
        recipient = self._waiting[metadata["uid"]][0]
        recipient.is_running = "running" in state
        if pods_of_job <= EARLY_PODS and state.get("waiting", {}).get("reason") == "PodInitializing":
            recipient.early_until = time.monotonic() + EARLY_SECONDS
        recipient.changed.set()

    def pod_gone(self, pod: dict) -> None:
        if found := self._waiting.pop(pod["metadata"]["uid"], None):
            found[1].cancel()
        if not self._waiting:
            self._warned.clear()

    async def _serve(self, recipient: Recipient) -> None:
        failures = 0
        async with AsyncKubeClient(self._pool, namespace=self._namespace) as cluster:
            while True:
                while not (is_running := recipient.is_running) and time.monotonic() > recipient.early_until:
                    await wait_for_event(recipient.changed)
                if not self._has_job(recipient.job_id):  # It may become ours.
                    await asyncio.sleep(FIRST_PAUSE_SECONDS)
                    continue
                with logging_errors("The code cannot be sent to %s", recipient.name):
                    try:
                        return await self._send(cluster, recipient)
                    except (ClusterError, Missing) as failure:
                        if failures == FAILURES_BEFORE_WARNING and recipient.job_id not in self._warned:
                            self._warned.add(recipient.job_id)
                            await in_database(_warn, recipient, failure.message)
                pause = min(FIRST_PAUSE_SECONDS * 2 ** min(failures, 8), LONGEST_PAUSE_SECONDS)
                failures += is_running
                await asyncio.sleep(pause if is_running else EARLY_PAUSE_SECONDS)

    async def _send(self, cluster: AsyncKubeClient, recipient: Recipient) -> None:
        """Raises `ClusterError` or `Missing`."""
        path, size = await database_sync_to_async(_upload_for, thread_sensitive=False)(
            recipient, self._pool.name
        )
        argv = ["/bin/sh", "-c", script("receive_code.sh"), "sh", str(size)]
        async with (
            self._turns,
            cluster.shell(recipient.name, CONTAINER, argv, tty=False, stdin=True) as shell,
        ):
            writing = None
            try:
                # Reading goes on meanwhile, since only a reader answers the connection's pings.
                async with asyncio.timeout(SILENCE_SECONDS) as silence:
                    async for _output in shell:
                        writing = writing or asyncio.create_task(_write(shell, path, silence))
            except TimeoutError as failure:
                raise Unreachable(_("The container did not answer in time.")) from failure
            finally:
                if writing:
                    writing.cancel()
        if shell.exit_code != 0:
            raise Unreachable(_("The connection broke before the command ended."))


async def _write(shell: Shell, path: Path, silence: asyncio.Timeout) -> None:
    with logging_errors("The upload %s cannot be read", path.name):
        offset = 0
        while block := await on_disk(_read_block, path, offset):
            offset += len(block)
            for start in range(0, len(block), FRAME_BYTES):
                await shell.write(block[start : start + FRAME_BYTES])
            silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)


def _read_block(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        return os.pread(file.fileno(), BLOCK_BYTES, offset)


def _receiver_state(pod: dict) -> dict:
    """Return the state of the container that waits for an upload, if a pod that is starting has one."""
    status = pod.get("status", {})
    if status.get("phase") != "Pending" or "deletionTimestamp" in pod["metadata"]:
        return {}
    own = (each for each in pod["spec"].get("initContainers", ()) if each["name"] == CONTAINER)
    if not any(variable["name"] == INBOX_VARIABLE for each in own for variable in each.get("env", ())):
        return {}
    statuses = status.get("initContainerStatuses", ())
    return next((each["state"] for each in statuses if each["name"] == CONTAINER), {})


def _upload_for(recipient: Recipient, pool: str) -> tuple[Path, int]:
    """Return the upload's file and size. The job says which it is, since anyone could label a pod."""
    instances = Instance.objects.filter(attempt__job=recipient.job_id, pool=pool, name=recipient.name)
    instance = instances.select_related("attempt__job__workspace").first()
    code = instance and JobSpec.model_validate(instance.attempt.job.spec).task_in(pool).code
    if not (instance and code):
        raise Missing("upload", _("This workspace has no such upload. Upload the code again."))
    upload = find_upload(code, instance.attempt.job.workspace)
    return upload.path, upload.size


def _warn(recipient: Recipient, message: str) -> None:
    if job := Job.objects.filter(pk=recipient.job_id).first():
        timeline_event(job, because(Why.CODE_NOT_SENT, instance=recipient.name, message=message)).save()
        announce(job)
