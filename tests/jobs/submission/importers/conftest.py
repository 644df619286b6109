import pytest
import yaml

from jobs.submission.importers import import_text
from pools.models import Storage
from tests.factories import make_user, make_workspace
from tests.pools.factories import make_pool


@pytest.fixture
def member(db):
    """A member with one pool of each vendor, each with a claim, an NFS export and a host folder."""
    workspace = make_workspace()
    for name in ("nvidia", "ascend", "ppu-roce", "cpu"):
        pool = make_pool(name, [workspace], profile=name, tools_image="tools:1")
        for fields in (
            {"name": "disk", "type": "pvc", "claim": "datasets"},
            {"name": "share", "type": "nfs", "server": "127.0.0.1", "path": "/data/atlas_dls"},
            {"name": "scratch", "type": "host", "path": "/mnt/scratch"},
        ):
            Storage.objects.create(pool=pool, **fields).workspaces.add(workspace)
    return make_user("member", workspace)


@pytest.fixture
def imported(member):
    """Imports text, or documents given as data."""

    def run(*documents, **options):
        text = (
            documents[0] if isinstance(documents[0], str) else yaml.safe_dump_all(documents, sort_keys=False)
        )
        return import_text(text, member, **options)

    return run
