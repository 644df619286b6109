"""What is wrong with uploaded code is said before it runs, and in a dry run too."""

import io
import json
import random
import tarfile
import zipfile

import pytest

from jobs.files import uploads
from jobs.models.files import Upload
from jobs.submission.preflight import check
from tests.factories import api_client
from tests.jobs.files.packing import tar_of, zip_of
from tests.jobs.planning.plans import task
from tests.pools.factories import make_pool

CRLF = b"#!/bin/bash\r\npython train.py\r\n"


@pytest.fixture(autouse=True)
def pool(team, monkeypatch):
    monkeypatch.setattr("jobs.submission.preflight.report.cluster_checks", lambda *_: [])
    return make_pool("gpu", [team])


def store(team, name, content):
    return uploads.store(team, name, io.BytesIO(content), len(content), unwrap=False)


def spec(command, **fields):
    return {"name": "j", "kind": "single", "tasks": [task(command=command, **fields)]}


def errors(team, member, command, files):
    code = {"source": "upload", "upload": store(team, "a.tgz", tar_of(files)).pk}
    return [each.message for each in check(member, spec(command, code=code)).errors]


@pytest.mark.parametrize(
    ("command", "files", "expected"),
    [
        ("bash -ex run.sh", {"run.sh": CRLF}, "run.sh has Windows line ends"),
        ("cd src && ./run --fast", {"src/run": CRLF}, "src/run has Windows line ends"),
        ("mpirun -np 2 sh run.sh", {"run.sh": CRLF}, "run.sh has Windows"),
        ("./train.py", {"train.py": b"#!/usr/bin/env python3\r\nprint()\r\n"}, "train.py has Windows"),
        ("sh a.sh", {"a.sh": b". lib/b.sh\n", "lib/b.sh": b"A=1\r\n"}, "lib/b.sh has Windows"),
        ("bash run.sh", {"run.sh": b"torchrun \\ # why\n  train.py\n"}, "run.sh: Line 1: a backslash"),
        ("bash run.sh", {"run.sh": b"true\necho 'a\n"}, "run.sh: Line 2: the quote"),
    ],
)
def test_a_script_that_cannot_run_is_refused(team, member, command, files, expected):
    (message,) = errors(team, member, command, files)
    assert expected in message


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python train.py --log run.sh", {"run.sh": CRLF, "train.py": b"print()\r\n"}),
        ("sed -i 's/\\r$//' run.sh && bash run.sh", {"run.sh": CRLF}),
        ("cd src; bash run.sh", {"run.sh": CRLF, "src/run.sh": b"sh run.sh\n"}),
        ("bash run.sh", {"run.sh": b"# note\r\npython train.py"}),
        ("./train.py", {"train.py": b"#!/usr/bin/env python3\nprint('a')\r\n"}),
        ("./train", {"train": b"\x7fELF\0'\r\n"}),
    ],
)
def test_a_script_that_is_mended_or_never_run_is_not(team, member, command, files):
    assert errors(team, member, command, files) == []


def test_a_check_of_code_refuses_what_the_submission_would_and_keeps_nothing(team, member, monkeypatch):
    def checked(content):
        file = io.BytesIO(content)
        file.name = "a.bin"
        fields = {"file": file, "spec": json.dumps(spec("true"))}
        return api_client(member).post("/api/v1/uploads/check/", fields, format="multipart").json()["errors"]

    large = random.Random(0).randbytes(1024**2)
    assert checked(large) == []
    assert not Upload.objects.exists()
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 1000)
    assert "is larger than" in checked(large)[0]["message"]


def zip_in(encoding, system, *names):
    """With names that are not marked as UTF-8."""
    written = {
        bytes([65 + n]) * len(name.encode(encoding)): name.encode(encoding) for n, name in enumerate(names)
    }
    members = [zipfile.ZipInfo(stand_in.decode()) for stand_in in written]
    for member in members:
        member.create_system = system
    content = zip_of(dict.fromkeys(members, b"x"))
    for stand_in, name in written.items():
        content = content.replace(stand_in, name)
    return content


@pytest.mark.parametrize(
    ("encoding", "system", "names"),
    [
        ("gbk", 0, ["训练/数据集.txt", "train.py"]),
        ("gbk", 0, ["学习.py"]),  # Also valid as UTF-8.
        ("gbk", 0, ["数据乗.txt"]),  # Its second byte is a backslash.
        ("utf-8", 0, ["训练.py"]),
        ("utf-8", 3, ["café.py"]),
    ],
)
def test_a_zip_keeps_its_names_in_gbk_or_utf_8(team, encoding, system, names):
    with tarfile.open(store(team, "a.zip", zip_in(encoding, system, *names)).path) as stored:
        assert stored.getnames() == names


def test_a_tar_keeps_its_names_in_gbk(team):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT, encoding="gbk") as archive:
        archive.addfile(tarfile.TarInfo("数据.txt"))
    assert store(team, "a.tar", buffer.getvalue()).top_names == ["数据.txt"]
