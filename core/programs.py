"""Programs that Python packages bring."""

from functools import cache
from importlib import metadata
from pathlib import Path


@cache
def installed_program(package: str, name: str) -> Path:
    """Return its path, since its folder need not be on PATH."""
    return next(Path(file.locate()) for file in metadata.files(package) or () if file.name == name)
