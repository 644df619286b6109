"""Where logs are kept: DATA_DIR/logs/JOB/ATTEMPT/."""

from pathlib import Path
from typing import Any

import orjson
from django.conf import settings


def root() -> Path:
    return settings.DATA_DIR / "logs"


def job_dir(job_id: str) -> Path:
    return root() / job_id


def attempt_dir(job_id: str, attempt: int) -> Path:
    return job_dir(job_id) / str(attempt)


def save_json(path: Path, data: Any) -> None:
    """Readers see the old file or the new one, never a part."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(orjson.dumps(data, option=orjson.OPT_NON_STR_KEYS))
    draft.replace(path)


def load_json(path: Path) -> Any:
    """None if the file is absent, or was torn by a power cut: all of them can be rebuilt from the log."""
    try:
        return orjson.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
