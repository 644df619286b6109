"""A folder read through a shell must look just like one on the console's disk."""

import asyncio
import io
import os
import random
import shutil
import signal
import subprocess
import tarfile
import zipfile
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

import pytest

from jobs.files.container_shell import ContainerShell
from jobs.files.folders import DiskFolder, NoSuchFile, Unreadable
from jobs.files.packing import pack
from jobs.files.pod_folder import Mounted, PodFolder, prepare
from tests.harness.requirements import require
from tests.jobs.files.runs import write_files

NAMES = ["-n", "a\nb", "a\n", " a ", "$(touch x)", "it's", "*", 'a"\\', ".hidden", "..a", "模型", "%s", "[a]"]
CONTENT = random.Random(0).randbytes(700_000)


class Container(AsyncExitStack):
    """Stands in for a cluster, with a process of this machine."""

    def __init__(self, program, path):
        super().__init__()
        self.program, self.path = program, path

    @asynccontextmanager
    async def shell(self, *_where, **_options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = await asyncio.create_subprocess_exec(
            self.program, "-s", env={"PATH": self.path}, start_new_session=True, **pipes
        )
        process = self.process
        try:
            yield self
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.communicate()

    async def write(self, data):
        self.process.stdin.write(data)

    async def __aiter__(self):
        while chunk := await self.process.stdout.read(30_000):
            yield chunk


@pytest.fixture
def top(tmp_path):
    (tmp_path / "runs/job").mkdir(parents=True)
    write_files(tmp_path, {"runs/other/private": b"private"})
    return tmp_path / "runs/job"


@pytest.fixture(params=["disk", "dash", "bash", "busybox"])
def folder(request, top, tmp_path, tmp_path_factory):
    if request.param == "disk":
        yield DiskFolder(tmp_path, "runs/job")
        return
    program, programs = require(shutil.which(request.param), request.param), tmp_path_factory.mktemp("bin")
    (programs / "sh").symlink_to(program)
    container = Container(programs / "sh", os.environ["PATH"])
    if request.param == "busybox":
        container.path = str(programs)
        for name in ("dd", "find", "head", "ls", "readlink", "stat"):
            (programs / name).symlink_to(program)

    def connect():
        return Mounted(prepare(ContainerShell(container, "pod", "main", ())), str(tmp_path), "runs/job")

    with closing(PodFolder(connect, str(top))) as opened:
        yield opened


def listed(folder, path=""):
    return [each.path for each in folder.list(path, "", 500).items]


def content(folder, path, *part):
    return b"".join(folder.read(path, *part)[1])


def test_any_name_and_any_part_of_a_file_is_read(folder, top):
    assert listed(folder) == []
    write_files(top, {f"{name}/{name}": name.encode() for name in NAMES} | {"big": CONTENT, "empty": b""})
    assert listed(folder) == sorted([*NAMES, "big", "empty"])
    for name in NAMES:
        assert listed(folder, name) == [f"{name}/{name}"]
        assert content(folder, f"{name}/{name}") == name.encode()
    assert (content(folder, "big"), content(folder, "empty")) == (CONTENT, b"")
    for limit, start in ((3, 0), (None, 65_537), (65_536, 65_535), (10, 699_995), (5, 10**15)):
        assert content(folder, "big", limit, start) == CONTENT[start:][:limit]
    next(folder.read("big")[1])  # What is left unread must not pass for the next reply.
    page = folder.list("", "big", 1)
    assert ([each.path for each in page.items], page.next) == (["empty"], "empty")


def test_links_are_followed_only_while_they_stay_inside(folder, top):
    write_files(top, {"step 1/model": b"weights"})
    inside = {"latest": "step 1", "absolute": top / "step 1", "chained": "latest/../latest"}
    outside = {"file": "../other/private", "up": "..", "root": "/", "by-path": top.parent / "other"}
    for name, target in (inside | outside | {"loop": "loop", "dangling": "gone"}).items():
        (top / name).symlink_to(target)
    os.mkfifo(top / "pipe")
    assert listed(folder) == sorted([*inside, "step 1"])
    assert {content(folder, f"{name}/model") for name in inside} == {b"weights"}
    for path in ("file", "up/other/private", "by-path/private", "loop", "pipe", "step 1", "", "x" * 300):
        with pytest.raises(NoSuchFile):
            content(folder, path)
    for path in (*outside, "step 1/model", "gone"):
        with pytest.raises(NoSuchFile):
            listed(folder, path)
    assert [each.path for each in folder.search("model")] == ["step 1/model"]
    assert list(folder.search("private")) == []

    shutil.rmtree(top)
    top.symlink_to("other")
    assert (listed(folder), list(folder.search("private"))) == ([], [])
    with pytest.raises(NoSuchFile):
        content(folder, "private")


def test_a_folder_is_packed_with_nothing_from_outside(folder, top, tmp_path):
    latin = os.fsdecode(b"caf\xe9")
    write_files(top, {"best/big": CONTENT, "best/run.sh": b"", f"best/{latin}": b"1", "config": b"beside"})
    (top / "best/empty").mkdir()
    os.utime(top / "best/big", (0, 0))
    links = {"alias": "big", "config": "../config", "self": ".", "private": "../../other/private"}
    for name, target in links.items():
        (top / "best" / name).symlink_to(target)

    with tarfile.open(fileobj=io.BytesIO(b"".join(pack(folder, "best", "best", "tar"))), mode="r|") as tar:
        tar.extractall(tmp_path / "out", filter="data")
    out = tmp_path / "out/best"
    assert {each.name for each in out.iterdir()} == {
        "alias",
        "big",
        latin,
        "config",
        "empty",
        "run.sh",
        "self",
    }
    assert ((out / "alias").read_bytes(), (out / "config").read_bytes()) == (CONTENT, b"beside")
    assert ((out / "alias").is_symlink(), (out / "run.sh").stat().st_mode & 0o100) == (True, 0o100)

    archive = zipfile.ZipFile(io.BytesIO(b"".join(pack(folder, "", "job", "zip"))))
    assert (archive.read("job/best/big"), archive.read("job/best/caf%E9")) == (CONTENT, b"1")
    assert not [name for name in archive.namelist() if "private" in name]
    with pytest.raises(NoSuchFile):
        pack(folder, "gone", "gone", "zip")


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_of_a_file_that_shrinks_does_not_pass_for_whole(folder, top, kind):
    (top / "big").write_bytes(CONTENT * 10)
    chunks = pack(folder, "", "job", kind)
    next(chunks)
    os.truncate(top / "big", 0)
    with pytest.raises(Unreadable, match="became shorter"):
        list(chunks)


def test_an_image_without_the_programs_is_named(tmp_path):
    shell = ContainerShell(Container("/bin/sh", str(tmp_path)), "pod", "main", ())
    with closing(shell), pytest.raises(Unreadable, match=r"lacks programs .*: dd, find"):
        prepare(shell)
