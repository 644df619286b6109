"""The log store on NFS, whose clients cache what they have seen of a file, and that it was missing.

TEST_NFS_MOUNTS names two mounts of one export that share no cache, as A:B. They stand for two machines.
"""

import os
import secrets
from pathlib import Path

import pytest

from jobs.logs.store import Log, Source, Writer

pytestmark = pytest.mark.skipif(not os.environ.get("TEST_NFS_MOUNTS"), reason="needs TEST_NFS_MOUNTS")


@pytest.fixture
def folders():
    """A log's folder, which does not exist yet, as each machine sees it."""
    name = secrets.token_hex(4)
    return [Path(mount, name, "job", "1") for mount in os.environ["TEST_NFS_MOUNTS"].split(":")]


def write(writer, text):
    writer.append(0, Source(0), [text], [1])
    writer.flush()


def read(folder):
    return [line.text for line in Log(folder).lines()]


def test_a_log_that_was_missing_a_moment_ago_is_found(folders):
    here, there = folders
    for parent in reversed(here.parents[:2]):
        assert read(there) == []
        parent.mkdir()
    assert read(there) == []
    write(Writer(here), b"one\n")
    assert read(there) == [b"one\n"]


def test_each_new_line_is_seen_at_once(folders):
    here, there = folders
    writer = Writer(here)
    for count in (1, 2, 3):
        write(writer, b"line\n")
        assert len(read(there)) == count


def test_a_watcher_on_another_machine_goes_on_where_the_first_one_ended(folders):
    here, there = folders
    first = Writer(here)
    write(first, b"one\n")
    read(there)
    write(first, b"two\n")
    write(Writer(there), b"three\n")
    assert read(there) == read(here) == [b"one\n", b"two\n", b"three\n"]
