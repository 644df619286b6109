import os

import pytest

from lab import frameworks
from tests.harness.requirements import require


@pytest.fixture(scope="session")
def image():
    """Returns the name of a framework's image, and puts it on the lab's nodes."""

    def provide(name):
        if name in frameworks.FRAMEWORKS and os.environ.get("LAB_DATA"):
            require(frameworks.stamp(name).exists(), f"the image lab/{name}:1: run `make test-frameworks`")
            frameworks.load(name)
        return f"lab/{name}:1"

    return provide
