import shutil
import subprocess
from contextlib import closing

import pytest

from tests.harness.console import ROOT, Console
from tests.harness.requirements import require

RELEASES = ["077f259"]  # One commit for each format version.


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder with the code of a release, out of the repository's history."""
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    require(archive.returncode == 0, f"a clone that has commit {request.param}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    shutil.copytree(ROOT / "static" / "vendor", folder / "static" / "vendor")
    return folder


class UpgradedConsole(Console):
    def upgrade(self):
        self.env["PYTHONPATH"] = str(ROOT)
        self.start()


@pytest.fixture
def old(release, tmp_path):
    """A console that runs the release, until it is stopped and upgraded."""
    env = {"CUDA_VISIBLE_DEVICES": "0"}
    with closing(UpgradedConsole(tmp_path, env, migrated=False)) as console:
        console.env["PYTHONPATH"] = str(release)
        console.start()
        assert console.shell("import jobs; print(jobs.__file__)").startswith(str(release))
        yield console
