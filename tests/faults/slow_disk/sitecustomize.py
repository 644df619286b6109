"""On PYTHONPATH, this delays each file operation in the data folder while the file $SLOW_DISK/on exists.

It also writes to $SLOW_DISK/on-loop each one that an event loop's thread makes, delayed or not.
"""

import io
import os
import sys
import time
import traceback
from asyncio import _get_running_loop

DELAY = 0.2
CALLS = "open stat lstat statvfs listdir scandir mkdir rename replace unlink symlink fstat fsync pread pwrite"
data, control, access, real_open = (
    os.environ["TRAINSHED_DATA_DIR"],
    os.environ["SLOW_DISK"],
    os.access,
    io.open,
)


def path_of(target):
    try:
        return os.readlink(f"/proc/self/fd/{target}") if isinstance(target, int) else os.fsdecode(target)  # noqa: PTH115
    except (OSError, TypeError):
        return ""


def slowed(call):
    def slow(*args, **kwargs):
        if any(path_of(each).startswith(data) for each in args[: 2 if call.__name__ == "symlink" else 1]):
            if _get_running_loop():
                with real_open(f"{control}/on-loop", "a") as report:
                    report.write(f"{sys.argv}\n{''.join(traceback.format_stack(limit=6))}\n")
            if access(f"{control}/on", os.F_OK):
                time.sleep(DELAY)
        return call(*args, **kwargs)

    return slow


if "serve" in sys.orig_argv:
    for name in CALLS.split():
        setattr(os, name, slowed(getattr(os, name)))
    io.open = slowed(io.open)
