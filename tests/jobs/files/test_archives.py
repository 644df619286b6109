import contextlib
import io
import tarfile
import zipfile

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.files import archives
from tests.jobs.files.packing import link, tar_of, zip_of

CODE = {"train.py": b"print(1)\r\n", "我的 数据/标签 一.txt": "猫".encode(), "run.sh": b"#!/bin/sh\n"}
FOLDER = {"type": tarfile.DIRTYPE}


def repacked(name, content, unwrap=True):
    target = io.BytesIO()
    archives.repack(name, io.BytesIO(content), target, unwrap)
    return target.getvalue()


def members(name, content, **options):
    with tarfile.open(fileobj=io.BytesIO(repacked(name, content, **options))) as archive:
        return {each.name: (each, each.isfile() and archive.extractfile(each).read()) for each in archive}


def under(prefix):
    return {prefix + name: content for name, content in CODE.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("code.zip", zip_of(CODE)),
        ("CODE.ZIP", zip_of({"project-main/": b""} | under("project-main/"))),
        ("windows.zip", zip_of({name.replace("/", "\\"): content for name, content in under("p/").items()})),
        ("mac.zip", zip_of(under("p/") | {"__MACOSX/p/._train.py": b"x", "p/.DS_Store": b"x"})),
        ("mac.tgz", tar_of({"._p": b"x"} | under("p/"))),
        ("dot.tar", tar_of({".": FOLDER} | under("./"), "w")),
        ("code.tar.xz", tar_of(CODE, "w:xz")),
        ("unzipped-by-the-browser.tar.gz", tar_of(CODE, "w")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_same_code_gives_the_same_upload_however_it_was_packed(name, content):
    assert repacked(name, content) == repacked("plain.tar.gz", tar_of(CODE))


def test_contents_are_kept_exactly_and_scripts_become_executable():
    found = members("code.zip", zip_of(CODE))
    assert {name: content for name, (_, content) in found.items()} == CODE
    assert {name for name, (member, _) in found.items() if member.mode & 0o100} == {"run.sh"}


def test_a_lone_folder_is_kept_on_request_and_a_lone_file_is_never_unpacked_by_its_content():
    assert list(members("a.tgz", tar_of({"src/a.py": b""}), unwrap=False)) == ["src/a.py"]
    assert list(members("a.tgz", tar_of({"a.py": b""}))) == ["a.py"]
    assert members("model.pt", zip_of(CODE))["model.pt"][1] == zip_of(CODE)


def test_links_within_the_code_are_kept_and_come_after_every_file():
    entries = {"p/d/l": link("../a"), "p/a": b"1", "p/h": link("p/a", tarfile.LNKTYPE), "p/z": b""}
    found = members("a.tar", tar_of(entries))
    assert [(name, each.linkname) for name, (each, _) in found.items()] == [
        ("a", ""),
        ("z", ""),
        ("d/l", "../a"),
        ("h", "a"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tgz", tar_of({"a/../../b": b""}), "“a/../../b” may not contain “..”"),
        ("a.zip", zip_of({"..\\b": b""}), "“../b” may not contain “..”"),
        ("a.zip", zip_of({"C:\\b": b""}), "“C:/b” is absolute"),
        ("a.tgz", tar_of({"/b": b""}), "“/b” is absolute"),
        ("a.tgz", tar_of({"a": b"", "l": link("../x")}), "“l” points to “../x”, outside"),
        ("a.tgz", tar_of({"a": b"", "l": link("/x")}), "“l” points to “/x”, outside"),
        ("a.tgz", tar_of({"p/a": b"", "p/l": link("../x")}), "“l” points to “../x”, outside"),
        ("a.tgz", tar_of({"l": link("."), "l/a": b""}), "“l/a” lies inside “l”"),
        ("a.tgz", tar_of({"a": b"", "h": link("b", tarfile.LNKTYPE)}), "“h” names no file"),
        ("a.tgz", tar_of({"p": {"type": tarfile.FIFOTYPE}}), "“p” is a device or a pipe"),
        ("a.tgz", tar_of({"caf\udce9": b""}), "not in UTF-8"),
        ("a.zip", zip_of({"abcd": b""}).replace(b"abcd", "学習".encode("shift_jis")), "not in UTF-8"),
        ("a.tgz", tar_of({"x" * 300: b""}), "too long"),
        ("a.tgz", tar_of({"x" * 100_000: b""}), "list of files is too large"),
        ("a.tgz", b"", "damaged"),
        ("a.zip", zip_of(CODE, zipfile.ZIP_BZIP2), "unusual compression"),
        ("a.zip", zip_of({"empty/": b""}), "holds no files"),
        ("a.zip", b"<html>", "“a.zip” is damaged"),
        ("a.tgz", tar_of({"a": bytes(range(256)) * 999})[:-200], "“a.tgz” is damaged"),
        ("a.rar", b"Rar!", "Use .zip or .tar.gz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_by_name(name, content, message):
    with pytest.raises(ValidationError) as refusal:
        repacked(name, content)
    assert message in refusal.value.message


def test_limits_are_applied_before_anything_is_unpacked(monkeypatch):
    claim = tarfile.TarInfo("huge")
    claim.size = archives.MAX_UNPACKED_BYTES + 1
    with pytest.raises(ValidationError, match="unpacks to more than 1024 MiB"):
        repacked("a.tar", claim.tobuf())
    monkeypatch.setattr(archives, "MAX_ENTRIES", 2)
    with pytest.raises(ValidationError, match="more than 2 files"):
        repacked("a.zip", zip_of(CODE))


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zip_of), ("a.tgz", tar_of)])
def test_folders_that_are_only_implied_count_towards_the_limit(name, pack):
    with pytest.raises(ValidationError, match="more than 50000 files and folders"):
        repacked(name, pack({f"{top}/{'d/' * 499}f": b"" for top in range(101)}))


def test_a_folder_counts_once_whether_it_is_listed_or_implied(monkeypatch):
    monkeypatch.setattr(archives, "MAX_ENTRIES", 4)
    assert len(members("a.tgz", tar_of({"a/b/1": b"", "a/b/2": b"", "a": FOLDER}), unwrap=False)) == 3


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(["a.zip", "a.tar", "a.tgz"]), st.integers(0, 9999), st.binary(min_size=1, max_size=4))
def test_a_corrupted_archive_is_taken_or_refused_but_breaks_nothing(name, position, noise):
    content = zip_of(CODE) if name == "a.zip" else tar_of(CODE, "w" if name == "a.tar" else "w:gz")
    position %= min(len(content), 3000)
    with contextlib.suppress(ValidationError):
        found = members(name, content[:position] + noise + content[position + len(noise) :])
        assert not any(path.startswith("/") or ".." in path.split("/") for path in found)
