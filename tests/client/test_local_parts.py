"""What the client does before and after it talks to a console."""

import io
import os
import subprocess
import tarfile

import pytest

from trainshed.archive import pack
from trainshed.cli.output import print_table
from trainshed.credentials import console_url
from trainshed.errors import TrainshedError


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def packed(folder):
    pack(folder, archive := io.BytesIO())
    return archive.getvalue()


def entries(folder):
    with tarfile.open(fileobj=io.BytesIO(packed(folder))) as archive:
        return {entry.name: entry for entry in archive}


def test_packing_keeps_scripts_executable_and_leaves_out_what_is_not_code(tmp_path, caplog):
    write(tmp_path, "run.sh", "模型/net.py", "模型/__pycache__/net.pyc", ".venv/bin/python")
    (tmp_path / "run.sh").chmod(0o700)
    (tmp_path / "模型/run").symlink_to(tmp_path / "run.sh")
    (tmp_path / "data").symlink_to(tmp_path.parent)
    os.mkfifo(tmp_path / "pipe")
    found = entries(tmp_path)
    assert set(found) == {"run.sh", "模型/net.py", "模型/run"}
    assert (found["run.sh"].mode, found["模型/run"].linkname) == (0o755, "../run.sh")
    assert "Left out data" in caplog.text


def test_packing_a_git_work_tree_follows_its_ignore_rules(tmp_path):
    write(tmp_path, "train.py", "weights.pt", "vendored/lib.py", "ignored/a.py")
    (tmp_path / ".gitignore").write_text("*.pt\nignored/\n")
    for repository in (tmp_path, tmp_path / "vendored"):
        subprocess.run(["git", "init", "--quiet", repository], check=True)
    assert set(entries(tmp_path)) == {".gitignore", "train.py", "vendored/lib.py"}
    assert set(entries(tmp_path / "ignored")) == {"a.py"}


def test_the_same_files_pack_to_the_same_bytes(tmp_path):
    write(tmp_path, "a", "b/c")
    before = packed(tmp_path)
    os.utime(tmp_path / "a", (0, 0))
    assert packed(tmp_path) == before


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(TrainshedError, match="no files"):
        packed(tmp_path)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("localhost:8000", "http://localhost:8000"),
        (" Train.Example.com/ ", "https://train.example.com"),
        ("HTTP://train.example.com/api/v1/", "http://train.example.com"),
        ("[::1]:8000", "http://[::1]:8000"),
    ],
)
def test_addresses_are_taken_as_people_type_them(typed, url):
    assert console_url(typed) == url


@pytest.mark.parametrize("typed", ["", "ftp://host", "host:port", "http://[", "two words"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(TrainshedError, match="not an address"):
        console_url(typed)


def test_tables_align_chinese_and_pass_on_no_control_character(capsys):
    print_table([("图像", "a"), ("x\x1b\n", "b"), ("abcde", None)])
    assert capsys.readouterr().out == "图像   a\nx      b\nabcde\n"
