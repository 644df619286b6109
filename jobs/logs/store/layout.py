"""Where logs are kept: DATA_DIR/logs/JOB/ATTEMPT/."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from django.conf import settings

CHECKPOINTS_FILE = "marks.json"


def root() -> Path:
    return settings.DATA_DIR / "logs"


def job_dir(job_id: str) -> Path:
    return root() / job_id


def attempt_dir(job_id: str, attempt: int) -> Path:
    return job_dir(job_id) / str(attempt)


def draft_of(path: Path) -> Path:
    return path.with_suffix(".draft")


def save_json(path: Path, data: Any) -> None:
    """Replace a file, so that readers see the old one or the new one, never a part."""
    draft = draft_of(path)
    draft.write_bytes(orjson.dumps(data, option=orjson.OPT_NON_STR_KEYS))
    draft.replace(path)


def save_durably(path: Path, data: bytes) -> None:
    """Replace a file, and return once it would survive a power cut."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)  # A process that was paused may still have it open.
    draft.write_bytes(data)
    _fsync(draft)
    draft.replace(path)
    _fsync(path.parent)


def load_json(path: Path) -> Any:
    """Return a file's data, or None if it is absent or torn: all of them can be rebuilt from the log."""
    try:
        return orjson.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def checkpointed_cursor(directory: Path) -> int:
    """Return where the log ended when its checkpoints were saved, from only the start of their file."""
    with suppress(FileNotFoundError), (directory / CHECKPOINTS_FILE).open("rb", buffering=0) as file:
        if found := re.match(rb'{"cursor": ?(\d+),', file.read(32)):
            return int(found[1])
    return 0


def sync(directory: Path) -> None:
    """Make a log survive a power cut."""
    for path in (*directory.glob("*"), directory, *directory.parents[:3]):
        with suppress(FileNotFoundError):  # The cap took it, or the job was deleted.
            _fsync(path)


def _fsync(path: Path) -> None:
    file = os.open(path, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)
