"""Copies each instance's log to its task's log path.

S3 cannot append, so a growing file is written again whole. A long log is therefore split into parts, and only
the last part is ever rewritten.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.broadcasts import broadcast
from core.languages import in_every_language
from jobs.logs.export import as_text
from jobs.logs.store import Log, Selection, attempt_dir, load_checkpoints, root
from jobs.logs.store.layout import load_json, save_json
from jobs.models import Attempt, Instance, Job
from jobs.planning import ResolvedSpec
from pools.buckets import BucketError, Folder, locate

FILE_NAME = "copies.json"
PART_BYTES = 16 * 1024 * 1024
TIMEOUT_SECONDS = 30
NOTHING_COPIED: dict[str, Any] = {"ranks": {}, "problem": ""}


@dataclass
class Progress:
    """Of one instance."""

    part: int = 1
    part_start: int = 0  # A cursor.
    copied_bytes: int = 0  # The instance's output at the last copy, to see whether it has grown.


def _reminder(job_id: str, number: int) -> Path:
    """Return the file that exists until the last line is copied, so that a restart forgets no copy."""
    return root() / f"{job_id}.{number}.to-copy"


def unfinished() -> list[tuple[str, int]]:
    names = (path.name.split(".") for path in root().glob("*.*.to-copy"))
    return [(job_id, int(number)) for job_id, number, _suffix in names]


def has_log_path(job: Job) -> bool:
    return any(task.get("log_path") for task in job.spec.get("tasks", ()))


def begin(job_id: str, number: int) -> bool:
    """Record that a log is to be copied."""
    _reminder(job_id, number).touch()
    return True


def finish(job_id: str, number: int) -> None:
    _reminder(job_id, number).unlink(missing_ok=True)


def copy_new_lines(job_id: str, number: int) -> bool:
    """Copy what is new, and return whether that worked. If not, a later call goes on from there."""
    directory = attempt_dir(job_id, number)
    attempt = Attempt.objects.select_related("job").filter(job=job_id, number=number).first()
    if attempt is None or not directory.exists():
        return True
    saved = load_json(directory / FILE_NAME) or NOTHING_COPIED
    progress = defaultdict(Progress, {int(rank): Progress(**each) for rank, each in saved["ranks"].items()})
    problem = _copy_all(attempt, directory, progress)
    # A watcher that was paused in a copy has just overwritten the longer files of the one that took over.
    while (newer := load_json(directory / FILE_NAME) or NOTHING_COPIED) != saved:
        saved, problem = newer, _copy_all(attempt, directory, progress)
    save_json(directory / FILE_NAME, {"ranks": progress, "problem": problem})
    if problem != saved["problem"]:
        broadcast(f"job.{job_id}")
    return not problem


def copy_problem(job: Job) -> str:
    """Return why the latest attempt's last copy failed, or empty."""
    return (load_json(attempt_dir(job.id, job.attempt_number) / FILE_NAME) or {}).get("problem", "")


def _copy_all(attempt: Attempt, directory: Path, progress: dict[int, Progress]) -> str:
    """Copy the instances that have printed more, and return what went wrong."""
    checkpoints, log = load_checkpoints(directory), Log(directory)
    resolved, problem = ResolvedSpec.model_validate(attempt.resolved), ""
    for task in (task for task in resolved.spec.tasks if task.log_path):
        try:
            folder = locate(
                task.log_path, task.pool, attempt.job.workspace_id, resolved.pools[task.pool].folder
            )
            for instance in attempt.instances.filter(pool=task.pool):
                if checkpoints[instance.rank].size > progress[instance.rank].copied_bytes:
                    _copy(log, instance, folder, resolved.name, progress[instance.rank])
                    progress[instance.rank].copied_bytes = checkpoints[instance.rank].size
        except BucketError as error:
            problem = in_every_language(error.message)
    return problem


def _copy(log: Log, instance: Instance, folder: Folder, run_name: str, progress: Progress) -> None:
    selection, bucket = Selection(frozenset({instance.rank})), folder.bucket(TIMEOUT_SECONDS)
    while True:
        stop = log.stop_after_bytes(progress.part_start, selection, PART_BYTES)
        text = b"".join(as_text(log, selection, progress.part_start, stop=stop))
        suffix = f".part{progress.part:04}" if progress.part > 1 else ""
        if text:
            bucket.write(
                f"{folder.prefix}{run_name}/{instance.name}{suffix}.log", text, "text/plain; charset=utf-8"
            )
        if stop is None:
            return
        progress.part, progress.part_start = progress.part + 1, stop
