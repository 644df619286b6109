"""Running programs."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lab.layout import RUN


def run(*argv: object, **options: Any) -> None:
    subprocess.run([str(word) for word in argv], check=True, **options)


def succeeds(*argv: object) -> bool:
    return subprocess.run([str(word) for word in argv], capture_output=True).returncode == 0


def flags(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def start(log_name: str, *argv: object, **options: Any) -> subprocess.Popen[bytes]:
    with (RUN / f"{log_name}.log").open("ab") as log:
        words = [str(word) for word in argv]
        return subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)


def wait_for(what: str, condition: Callable[[], object], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"lab: gave up waiting for {what}; the logs are in {RUN}")
        time.sleep(0.4)


def once(stamp: Path, recipe: str, make: Callable[[], None]) -> None:
    """Call `make` unless it has already succeeded with this recipe."""
    if not stamp.exists() or stamp.read_text() != recipe:
        stamp.unlink(missing_ok=True)
        make()
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.write_text(recipe)
