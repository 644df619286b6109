"""One append-only log per attempt, as plain files. The watcher writes; any process may read."""

from jobs.logs.store.layout import attempt_dir, job_dir, root
from jobs.logs.store.lines import EVERYTHING, Line, Selection, Source
from jobs.logs.store.marks import Mark, load_marks
from jobs.logs.store.reader import Log, Page
from jobs.logs.store.writer import Writer

__all__ = [
    "EVERYTHING",
    "Line",
    "Log",
    "Mark",
    "Page",
    "Selection",
    "Source",
    "Writer",
    "attempt_dir",
    "job_dir",
    "load_marks",
    "root",
]
