"""The examples: each folder of examples/ holds a job.yaml, and the code that the job runs."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from django.conf import settings

SPEC_FILE = "job.yaml"


@dataclass(frozen=True)
class Example:
    name: str
    spec: dict[str, Any]
    files: dict[str, str]


@cache
def catalogue() -> dict[str, Example]:
    specs = sorted(Path(settings.ASSETS_DIR, "examples").glob(f"*/{SPEC_FILE}"))
    return {spec.parent.name: read(spec.parent) for spec in specs}


def find(name: str) -> Example:
    return catalogue()[name]


def read(folder: Path) -> Example:
    texts = {
        path.name: path.read_text(encoding="utf-8") for path in sorted(folder.iterdir()) if path.is_file()
    }
    return Example(folder.name, yaml.safe_load(texts.pop(SPEC_FILE)), texts)
