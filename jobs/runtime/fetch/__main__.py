"""Fills $CODE_FOLDER, and leaves the commit or the cause of a failure in $CODE_RESULT_FILE."""

import json
import os
import shutil
import signal
import ssl
import sys
from pathlib import Path

from . import FetchError, say
from . import gettext_noop as _


def trust(authorities: str, bundle: Path) -> None:
    """Make git and boto3 trust these authorities beside the machine's."""
    own = ssl.get_default_verify_paths().cafile
    bundle.write_bytes(authorities.encode() + (Path(own).read_bytes() if own else b""))
    os.environ["GIT_SSL_CAINFO"] = os.environ["AWS_CA_BUNDLE"] = str(bundle)


def fetch(source: str, folder: Path) -> str:
    if authorities := os.environ.get("CODE_CA_CERTIFICATES"):
        trust(authorities, folder.with_name("ca-bundle.pem"))
    if source == "git":
        from .git import fetch_repository

        return fetch_repository(folder)
    from .bucket import fetch_archive, fetch_folder  # boto3 is slow to load.

    fetchers = {"bucket": fetch_folder, "archive": fetch_archive}
    if source not in fetchers:
        message = _("This tools image does not know the code source “%(source)s”. Build it again.")
        raise FetchError(message, source=source)
    fetchers[source](folder)
    return ""


def main() -> int:
    # A container's first process ignores the signals that it has no handler for.
    signal.signal(signal.SIGTERM, lambda number, _frame: os._exit(128 + number))
    folder, result = Path(os.environ["CODE_FOLDER"]), Path(os.environ["CODE_RESULT_FILE"])
    try:
        shutil.rmtree(folder, ignore_errors=True)  # The kubelet may run an init container twice.
        folder.mkdir(exist_ok=True)
        result.write_text(fetch(os.environ["CODE_SOURCE"], folder), encoding="utf-8")
    except (FetchError, OSError) as failure:
        say(str(failure))
        report = (
            json.dumps(vars(failure), ensure_ascii=False) if isinstance(failure, FetchError) else str(failure)
        )
        result.write_text(report, encoding="utf-8")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
