"""One append-only log per attempt, as plain files. The watcher writes; any process may read."""

from jobs.logs.store.checkpoints import LogCheckpoint, load_checkpoints
from jobs.logs.store.layout import attempt_dir, job_dir, root, sync
from jobs.logs.store.lines import EVERYTHING, Line, Selection, Source
from jobs.logs.store.reader import Log, LogPage
from jobs.logs.store.writer import Writer

__all__ = [
    "EVERYTHING",
    "Line",
    "Log",
    "LogCheckpoint",
    "LogPage",
    "Selection",
    "Source",
    "Writer",
    "attempt_dir",
    "job_dir",
    "load_checkpoints",
    "root",
    "sync",
]
