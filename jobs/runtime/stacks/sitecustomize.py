"""Installs the listener at Python's start, and then leaves Python as it would be without this folder."""

import os
import sys

if __name__ == "sitecustomize":
    if sys.version_info >= (3, 7):  # noqa: UP036 - The image's Python may be any.
        __import__("trainshed_listener").install()

    own = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
    # "PYTHONPATH=$PYTHONPATH:/lib" on an empty variable adds the working directory, which programs rely on.
    extended = os.environ.get("TRAINSHED_NO_PYTHONPATH") and os.pathsep in os.environ.get("PYTHONPATH", "")
    stand_in = [os.path.abspath("")] if extended else []  # noqa: PTH100
    sys.path[:] = [kept for each in sys.path for kept in (stand_in if each == own else [each])]

    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # The image's or the user's own.
    finally:
        sys.modules.setdefault("sitecustomize", this)  # site.py ignores the error if there is none.
