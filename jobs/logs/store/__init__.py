"""One append-only log per attempt, as files. A watcher writes; any process may read."""

from jobs.logs.store.checkpoints import LogCheckpoint, load_checkpoints
from jobs.logs.store.fence import Fenced
from jobs.logs.store.folder import peek_end
from jobs.logs.store.layout import attempt_dir, job_dir, root, sync
from jobs.logs.store.lines import EVERYTHING, Line, Selection, Source
from jobs.logs.store.reader import Log, LogPage
from jobs.logs.store.writer import Writer

__all__ = [
    "EVERYTHING",
    "Fenced",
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
    "peek_end",
    "root",
    "sync",
]
