"""Where an installation keeps its files. Loads no Django."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

PACKAGE_DIR = Path(__file__).resolve().parent
INSTALLED = (PACKAGE_DIR / "assets").is_dir()
ASSETS_DIR = PACKAGE_DIR / "assets" if INSTALLED else PACKAGE_DIR.parent
MAX_SOCKET_PATH = 100  # sockaddr_un holds 104 bytes on macOS and 108 on Linux.


def user_dir(variable: str, default: str) -> Path:
    """Return Trainshed's folder under one of the XDG base directories."""
    return Path(os.environ.get(variable) or Path.home() / default) / "trainshed"


def data_dir() -> Path:
    default = user_dir("XDG_DATA_HOME", ".local/share") if INSTALLED else ASSETS_DIR / "data"
    folder = Path(os.environ.get("TRAINSHED_DATA_DIR") or default).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def redis_socket(data: Path) -> Path:
    """Return the private Redis's socket: with the data, unless a socket cannot have that path."""
    socket = data / "redis.sock"
    if len(bytes(socket)) <= MAX_SOCKET_PATH and not set(str(socket)) & set("?#%;"):
        return socket
    digest = hashlib.sha256(bytes(data)).hexdigest()[:16]
    return Path(tempfile.gettempdir()) / f"trainshed-{digest}" / "redis.sock"


def kept_secret(path: Path, generate: Callable[[], str]) -> str:
    """Return the secret in a file, generated on first use. Processes that race agree on one value."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(generate())
            draft.flush()
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
