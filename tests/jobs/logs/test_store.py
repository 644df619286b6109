import errno
import os
import random
import shutil

import pytest

from jobs.logs.export import Style, as_text
from jobs.logs.store import EVERYTHING, Log, Selection, Source, Writer, load_checkpoints, reader, segment
from jobs.logs.store import writer as writer_module
from jobs.logs.store.cap import NOTE, enforce_cap
from tests.jobs.logs.helpers import NOON, put, stored


def only(*ranks):
    return Selection(frozenset(ranks))


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(writer_module, "SEGMENT_BYTES", 300)


@pytest.mark.parametrize("seed", range(8))
def test_every_way_of_reading_agrees_with_a_plain_list(tmp_path, small_segments, monkeypatch, seed):
    monkeypatch.setattr(reader, "PAGE_BYTES", 60)
    chance, writer, expected = random.Random(seed), Writer(tmp_path), []
    ranks = [0, 10, 45, 92, 93, 94, 256, 4095]  # As characters, several are special in a regular expression.
    for _ in range(120):
        rank, source = chance.choice(ranks), chance.choice([Source.PROGRAM, Source.TRAINSHED, Source.FETCH])
        texts = [chance.choice([b"Loss", b"", b"ok", b"x" * 70]) + b"\n" for _ in range(chance.randint(1, 4))]
        put(writer, b"".join(texts), rank, source)
        expected += [(len(expected) + index, NOON, rank, source, text) for index, text in enumerate(texts)]
        if chance.random() < 0.1:
            writer = Writer(tmp_path)
    log = Log(tmp_path)
    assert len(log.firsts) > 5

    for count, sources in ((None, None), (1, None), (3, {Source.PROGRAM}), (None, {Source.FETCH}), (0, None)):
        chosen = None if count is None else frozenset(chance.sample(ranks, count))
        selection = Selection(chosen, sources and frozenset(sources))
        wanted = [
            line
            for line in expected
            if (chosen is None or line[2] in chosen) and line[3] in (sources or Source)
        ]
        forwards, backwards, start, stop = [], [], 0, log.end
        while start < log.end:
            lines, _, start = log.after(start, selection, chance.randint(1, 9))
            forwards += lines
        while stop:
            lines, stop, _ = log.before(stop, selection, chance.randint(1, 9))
            backwards[:0] = lines
        assert forwards == backwards == wanted
        assert stored(tmp_path, selection) == b"".join(line[4] for line in wanted)
        assert log.search(b"LOSS", selection, limit=999).lines == [
            line for line in wanted if b"Loss" in line[4]
        ]
        assert list(log.lines(selection, log.start_of_last(5, selection))) == wanted[-5:]


def test_search_is_literal_and_stays_within_a_line(tmp_path):
    writer = Writer(tmp_path)
    put(writer, "a.c\nabc\n损失 NaN\nab")
    put(writer, "cd\n", rank=1)

    def found(phrase, **options):
        return [line.number for line in Log(tmp_path).search(phrase.encode(), EVERYTHING, **options).lines]

    assert found("a.c") == [0]
    assert found("abc") == [1]
    assert found("损失 nan") == [2]
    assert found("nan", match_case=True) == []
    assert found("c", start=1) == [1, 4]


def test_a_line_without_a_newline_does_not_run_into_another_ranks(tmp_path):
    writer = Writer(tmp_path)
    put(writer, "\r10%")
    put(writer, "\r50%")
    put(writer, "hello\n", rank=1)
    put(writer, "\r100%\nbye")

    assert stored(tmp_path, only(0)) == b"\r10%\r50%\r100%\nbye"
    assert stored(tmp_path) == b"\r10%\r50%\nhello\n\r100%\nbye"
    assert b"".join(as_text(Log(tmp_path), only(1), style=Style(prefix=True, timestamps=True))) == (
        b"2026-01-01T12:00:00.000Z [rank 1] hello\n"
    )


@pytest.mark.parametrize("columns_written", range(5))
def test_a_write_that_was_cut_short_leaves_no_trace(tmp_path, monkeypatch, columns_written):
    writer = Writer(tmp_path)
    put(writer, "one\n")
    calls, pwrite = iter(range(100)), os.pwrite

    def fill_up(file, data, offset):
        if next(calls) >= columns_written:
            pwrite(file, data[:1], offset)
            raise OSError(errno.ENOSPC, "No space left on device")
        return pwrite(file, data, offset)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(segment.os, "pwrite", fill_up)
        put(writer, "lost in a crash\n")
    assert stored(tmp_path) == b"one\n"

    writer = Writer(tmp_path)
    assert writer.checkpoints[0].size == 4
    put(writer, "two\n")
    assert stored(tmp_path) == b"one\ntwo\n"


def test_marks_come_out_the_same_from_the_files(tmp_path, small_segments):
    writer = Writer(tmp_path)
    for step in range(100):
        put(writer, f"line {step}\nand more\n", rank=step % 3, time=NOON + step // 7 - step % 2)
    put(writer, "a note\n", source=Source.GAP)

    assert load_checkpoints(tmp_path) == writer.checkpoints
    (tmp_path / "marks.json").write_text("{torn")
    assert load_checkpoints(tmp_path) == writer.checkpoints


def test_writing_goes_on_after_the_files_are_removed_by_hand(tmp_path):
    writer = Writer(tmp_path / "log")
    put(writer, "one\n")
    shutil.rmtree(tmp_path / "log")
    put(writer, "two\n")

    assert [(line.number, line.text) for line in Log(tmp_path / "log").lines()] == [
        (0, segment.LOSS_NOTE),
        (1, b"two\n"),
    ]


def test_the_cap_keeps_the_head_and_the_tail_and_says_so(tmp_path, small_segments):
    writer = Writer(tmp_path / "1")
    put(writer, "only line\n", rank=1)
    for step in range(2000):
        put(writer, f"step {step}\n")
        if step % 100 == 99:
            enforce_cap(tmp_path, 10_000)

    head, tail = stored(tmp_path / "1", only(0)).split(NOTE)
    numbers = [[int(line.split()[1]) for line in part.splitlines()] for part in (head, tail)]
    assert numbers == [list(range(len(numbers[0]))), list(range(2000 - len(numbers[1]), 2000))]
    assert 20 < len(numbers[0]) < len(numbers[1])
    assert sum(file.stat().st_size for file in (tmp_path / "1").glob("0*")) <= 10_000
    assert stored(tmp_path / "1", only(1)) == b"only line\n" + NOTE
    assert Writer(tmp_path / "1").checkpoints == writer.checkpoints


def test_the_cap_takes_from_older_attempts_first(tmp_path, small_segments):
    for attempt in ("9", "10"):
        writer = Writer(tmp_path / attempt)
        for step in range(300):
            put(writer, f"step {step}\n")
    enforce_cap(tmp_path, 12_000)

    assert NOTE in stored(tmp_path / "9")
    assert stored(tmp_path / "10").count(b"step") == 300


@pytest.mark.parametrize("seed", range(5))
def test_a_search_finds_a_phrase_whatever_codes_stand_inside_it(tmp_path, seed):
    chance, writer = random.Random(seed), Writer(tmp_path)
    codes = ["", "", "", "\x1b[0m", "\x1b[1;31m\x1b[K", "\x1b(B", "\x1b]8;;file:a\x07"]
    texts = [
        chance.choice(["ERROR: disk [慢] slow", "error: disk", "ERROR: risk [慢] slow"]) for _ in range(60)
    ]
    for number, text in enumerate(texts):
        put(writer, "".join(chance.choice(codes) + letter for letter in text) + "\n", rank=number % 2)

    for phrase in ("ERROR: disk [慢] slow", "R: d", "慢]", "error"):
        found = Log(tmp_path).search(phrase.encode(), only(1), start=9, match_case=True, limit=999).lines
        assert [line.number for line in found] == [n for n in range(9, 60, 2) if phrase in texts[n]]
    assert len(Log(tmp_path).search(b"Error: Disk", EVERYTHING, limit=999).lines) == sum(
        "disk" in each for each in texts
    )
