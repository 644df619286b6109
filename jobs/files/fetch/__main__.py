"""Fills $CODE_FOLDER, and leaves the commit or the cause of a failure in $CODE_RESULT_FILE."""

import os
import shutil
import signal
import sys
from pathlib import Path

from jobs.files.fetch import Failure, say
from jobs.files.fetch import gettext_noop as _


def fetch(source: str, folder: Path) -> str:
    if source == "git":
        from jobs.files.fetch.git import fetch_repository

        return fetch_repository(folder)
    from jobs.files.fetch.bucket import fetch_archive, fetch_folder  # boto3 is slow to load.

    fetchers = {"bucket": fetch_folder, "archive": fetch_archive}
    if source not in fetchers:
        raise Failure(_("This tools image does not know the code source “%s”. Build it again.") % source)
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
    except (Failure, OSError) as failure:
        say(str(failure))
        result.write_text(str(failure), encoding="utf-8")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
