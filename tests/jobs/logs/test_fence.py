"""A writer that is paused at any file operation, and wakes after another has taken its log over."""

import os
import shutil
from contextlib import suppress
from itertools import count

import pytest

from jobs.logs.store import Fenced, Log, Writer, load_checkpoints
from jobs.logs.store import writer as writer_module
from tests.jobs.logs.helpers import put, stored

PRINTED = b"".join(b"line %d\n" % number for number in range(60))


def go_on(writer, lines):
    """Store the next lines of what was printed, as a follower does from its checkpoint."""
    put(writer, b"".join(PRINTED[writer.checkpoints[0].size :].splitlines(keepends=True)[:lines]))


@pytest.mark.parametrize(
    "segment_bytes", [30, 100, 10_000], ids=["a new segment", "a full one", "an open one"]
)
def test_a_paused_writer_changes_nothing(tmp_path, monkeypatch, segment_bytes):
    monkeypatch.setattr(writer_module, "SEGMENT_BYTES", segment_bytes)
    for pause_at in count():
        directory, calls, successors = tmp_path / str(pause_at), count(), []
        go_on(paused := Writer(directory), 5)

        def pausing(call):
            def wrapper(*args, **kwargs):
                if next(calls) == pause_at:  # noqa: B023
                    successors.append(Writer(directory))  # noqa: B023
                    go_on(successors[0], 3)  # noqa: B023
                return call(*args, **kwargs)

            return wrapper

        with monkeypatch.context() as patch, suppress(Fenced):
            for name in ("open", "pwrite", "replace", "lstat"):
                patch.setattr(os, name, pausing(getattr(os, name)))
            go_on(paused, 20)
        if not successors:
            break
        with pytest.raises(Fenced):
            go_on(paused, 20)
        assert PRINTED.startswith(stored(directory))
        assert load_checkpoints(directory) == successors[0].checkpoints
        go_on(successors[0], 60)
        assert stored(directory) == PRINTED
    assert pause_at > 10


def test_lines_that_the_next_writer_did_not_see_do_not_count_as_stored(tmp_path, monkeypatch):
    paused, pwrite = Writer(tmp_path), os.pwrite
    put(paused, "one\n")

    def taken_over_before_the_last_column(file, data, offset):
        if os.readlink(f"/proc/self/fd/{file}").endswith(".ranks"):  # noqa: PTH115
            Writer(tmp_path)
        return pwrite(file, data, offset)

    monkeypatch.setattr(os, "pwrite", taken_over_before_the_last_column)
    with pytest.raises(Fenced):
        put(paused, "two\n")
    assert stored(tmp_path) == b"one\n"


def test_a_writer_that_closed_leaves_its_segment_to_the_next(tmp_path):
    for text in ("one\n", "two\n"):
        put(writer := Writer(tmp_path), text)
        writer.close()

    assert (stored(tmp_path), Log(tmp_path).firsts) == (b"one\ntwo\n", [0])
    assert not list(tmp_path.glob("writer-*"))


def test_a_removed_folder_is_no_takeover(tmp_path):
    put(writer := Writer(tmp_path / "1"), "one\n")
    shutil.rmtree(tmp_path / "1")
    put(writer, "two\n")

    assert stored(tmp_path / "1").endswith(b"removed.\ntwo\n")
