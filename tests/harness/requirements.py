import os

import pytest


def require(found, what):
    """Skips the test when something is missing, except in CI, which must have everything."""
    __tracebackhide__ = True
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found
