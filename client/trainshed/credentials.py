"""The console's address and the user's token: from the environment, else from `trainshed login`."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from trainshed.errors import TrainshedError


@dataclass(frozen=True)
class Login:
    url: str
    token: str = field(repr=False)


def saved_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "trainshed", "login.json")


def console_url(typed: str) -> str:
    """Take any page's address, as copied from the browser."""
    typed = typed.strip()
    try:
        parts = urlsplit(typed if "://" in typed else f"//{typed}")
        usable = parts.hostname and parts.port != 0 and parts.scheme in ("", "http", "https")
    except ValueError:
        usable = False
    if not usable or len(typed.split()) != 1:
        raise TrainshedError(f"{typed!r} is not an address such as https://trainshed.example.com.")
    scheme = parts.scheme or ("http" if parts.hostname in ("localhost", "127.0.0.1", "::1") else "https")
    return f"{scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def clean_token(typed: str) -> str:
    token = typed.strip().removeprefix("Bearer ").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise TrainshedError("That is not an API token.")
    return token


def save(credentials: Login) -> None:
    file = saved_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=file.parent)  # Readable by its owner alone.
    with os.fdopen(descriptor, "w") as stream:
        json.dump(asdict(credentials), stream)
    Path(draft).replace(file)


def _saved() -> Login:
    try:
        return Login(**json.loads(saved_file().read_bytes()))
    except FileNotFoundError:
        raise TrainshedError(
            "Run `trainshed login` first, or set TRAINSHED_URL and TRAINSHED_TOKEN."
        ) from None
    except (OSError, ValueError, TypeError) as error:
        raise TrainshedError(f"Cannot read {saved_file()}: {error}. Run `trainshed login` again.") from error


def load(url: str = "", token: str = "") -> Login:
    """Complete what is given. A token from elsewhere goes only to the console that it was set for."""
    usual_url, usual_token = (
        os.environ.get(name, "").strip() for name in ("TRAINSHED_URL", "TRAINSHED_TOKEN")
    )
    is_usual = not url or (usual_url and console_url(url) == console_url(usual_url))
    url, token = url or usual_url, token or (usual_token if is_usual else "")
    if url and token:
        return Login(console_url(url), clean_token(token))
    saved = _saved()
    if url and console_url(url) != saved.url:
        raise TrainshedError(f"You are logged in to {saved.url}, not {url}. Set TRAINSHED_TOKEN too.")
    return Login(saved.url, clean_token(token or saved.token))
