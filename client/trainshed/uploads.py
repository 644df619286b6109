"""Sends a code folder to the console, unless it holds those very files already."""

import hashlib
import json
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from tqdm.utils import CallbackIOWrapper

from trainshed.api import Api
from trainshed.archive import pack
from trainshed.errors import NotFound
from trainshed.progress import progress_bar

logger = logging.getLogger(__name__)


def upload(api: Api, folder: Path, workspace: str, shows_progress: bool) -> str:
    """Return the upload's ID."""
    fields = {"unwrap": "false"} | ({"workspace": workspace} if workspace else {})
    with _packed(folder) as (name, archive, description):
        known = fields | {"name": name, "sha256": hashlib.file_digest(archive, "sha256").hexdigest()}  # type: ignore[call-overload]
        with suppress(NotFound):
            upload_id = api.call("POST", "uploads/reuse/", json=known)["id"]
            logger.info("The code in %s is unchanged, and is not sent again.", folder)
            return upload_id
        logger.info("Uploading %s", description)
        with progress_bar("Code", archive.tell(), shows_progress) as bar:
            counted = CallbackIOWrapper(lambda _size: bar.update(archive.tell() - bar.n), archive)
            return api.call("POST", "uploads/", files={"file": (name, counted)}, data=fields)["id"]


def check_code(api: Api, folder: Path, spec: dict[str, Any]) -> dict[str, Any]:
    """Return the errors and warnings that the folder would get as the spec's code."""
    with _packed(folder) as (name, archive, description):
        logger.info("Would upload %s", description)
        fields = {"unwrap": "false", "spec": json.dumps(spec)}
        return api.call("POST", "uploads/check/", files={"file": (name, archive)}, data=fields)


@contextmanager
def _packed(folder: Path) -> Iterator[tuple[str, IO[bytes], str]]:
    with tempfile.TemporaryFile() as archive:
        count = pack(folder, archive)
        description = f"{count} file{'s' * (count != 1)} ({archive.tell() / 1e6:.1f} MB packed) from {folder}"
        archive.seek(0)
        yield f"{folder.resolve().name}.tar.gz", archive, description
