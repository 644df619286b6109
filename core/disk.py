"""The data folder's disk: the reserve that logs and uploads leave to the database, and freeing room."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

from django.conf import settings

SMALL_DISK_SHARE = 20


def free_and_reserve(folder: Path) -> tuple[int, int]:
    """Return both in bytes, for the disk on which the folder is or would be made."""
    usage = shutil.disk_usage(folder if folder.exists() else settings.DATA_DIR)
    return usage.free, min(settings.DISK_RESERVE_BYTES, usage.total // SMALL_DISK_SHARE)


def require_room(folder: Path, size: int) -> None:
    """Raise the error of a full disk if writing so many bytes would use the reserve."""
    free, reserve = free_and_reserve(folder)
    if free - size < reserve:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def remove_tree(folder: Path) -> None:
    """Remove what it can. Not shutil.rmtree, which recurses, and so fails in a deep enough tree."""
    if subprocess.run(["rm", "-rf", "--", folder], capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", "--", folder], capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)
