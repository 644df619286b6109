"""What a power cut leaves of a log, and a log that is removed while it is read."""

import os

import httpx
import pytest

from jobs.logs.store import Log, Selection, Writer
from jobs.logs.store import writer as writer_module
from jobs.logs.store.segment import LOSS_NOTE, WIDTHS
from tests.jobs.lifecycle.runs import Run, task
from tests.jobs.logs.helpers import put, stored

LINES = [b"line %d\n" % number for number in range(20_000)]


def shorten(path):
    os.truncate(path, path.stat().st_size * 2 // 3 + 1)


def zero_the_end(path):
    size = path.stat().st_size
    shorten(path)
    os.truncate(path, size)


def empty(path):
    os.truncate(path, 0)


TEARS = [
    *((zero_the_end, [column]) for column in ("ends", "text", "times")),
    *((tear, [column]) for tear in (shorten, empty, os.unlink) for column in WIDTHS),
    *((tear, list(WIDTHS)) for tear in (shorten, zero_the_end, empty, os.unlink)),
]


@pytest.mark.parametrize("segment_bytes", [2**23, 80_000], ids=["the only segment", "the last of several"])
@pytest.mark.parametrize(("tear", "columns"), TEARS, ids=[f"{tear.__name__} {each}" for tear, each in TEARS])
def test_a_torn_segment_gives_whole_lines_and_a_note(tmp_path, monkeypatch, segment_bytes, tear, columns):
    monkeypatch.setattr(writer_module, "SEGMENT_BYTES", segment_bytes)
    writer = Writer(tmp_path)
    for start in range(0, len(LINES), 1000):
        put(writer, b"".join(LINES[start : start + 1000]), rank=1)
    writer.flush(with_checkpoints=True)
    for column in columns:
        tear(max(tmp_path.glob(f"*.{column}")))

    *kept, note = stored(tmp_path).splitlines(keepends=True)
    assert (kept, note) == (LINES[: len(kept)], LOSS_NOTE)
    assert len(kept) > 12_000 or tear in (empty, os.unlink)
    assert stored(tmp_path, Selection(frozenset({7}))) == LOSS_NOTE
    assert Log(tmp_path).before(None, Selection(), 1).lines[0].text == LOSS_NOTE

    put(Writer(tmp_path), "after the restart\n")
    assert stored(tmp_path) == b"".join(kept) + LOSS_NOTE + b"after the restart\n"


def test_a_programs_own_zeros_are_no_tear(tmp_path):
    writer = Writer(tmp_path)
    for text in (b"a\n", b"\0\0", b"b\0"):
        put(writer, text)

    assert stored(tmp_path) == b"a\n\0\0b\0"


def test_a_download_is_cut_off_if_its_job_is_deleted(console, eventually):
    run = Run(console, task("local", f"yes {'x' * 999} | head -n 63000"))
    run.released()
    log_folder = console.data_dir / "logs" / run.id
    assert log_folder.exists()
    with console.api.stream("GET", f"jobs/{run.id}/logs/") as download:
        chunks = download.iter_bytes()
        next(chunks)
        console.api.delete(f"jobs/{run.id}/").raise_for_status()
        eventually(lambda: not log_folder.exists())  # The worker removes it.
        with pytest.raises(httpx.RemoteProtocolError):
            sum(map(len, chunks))

    assert console.api.get("jobs/").is_success
    assert "Traceback" not in console.output
