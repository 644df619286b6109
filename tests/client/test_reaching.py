"""`exec`, `cp` and `port-forward`, on the local pool and in a pod."""

import io
import os
import pty
import socket
import subprocess
import tarfile
import threading
from random import Random

import httpx
import pytest

from tests.harness.console import ROOT, TRAINSHED
from trainshed import Client, TrainshedError
from trainshed.unpacking import ChunkReader, unpack

CONTENT = Random(0).randbytes(3_000_000)


@pytest.fixture(scope="module")
def client(console):
    with Client(console.url, console.token) as client:
        yield client


@pytest.fixture(scope="module", params=["local", pytest.param("pod", marks=pytest.mark.cluster)])
def job(request, console, client):
    """A job that serves its output folder on the port `web`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    task = {
        "pool": "local",
        "command": f'exec python3 -u -m http.server -b 127.0.0.1 -d "$OUTPUT_DIR" {port}',
    }
    if request.param == "pod":
        pool, disk = request.getfixturevalue("pool_a"), request.getfixturevalue("node_disk")
        storage = {"name": "disk", "type": "host", "path": disk.host_path, "workspaces": ["default"]}
        console.post(f"pools/{pool}/storage/", storage)
        task |= {"pool": pool, "image": "lab/hpc:1", "output": {"storage": "disk"}}
    fields = {"name": "server", "kind": "single", "workspace": "default", "ports": {"web": port}}
    job = client.submit(fields | {"tasks": [task]})
    assert any("Serving" in line for line in client.logs(job, follow=True))
    yield job
    client.delete(job)


def command_line(console, *arguments, **options):
    env = console.env | {"TRAINSHED_URL": console.url, "TRAINSHED_TOKEN": console.token}
    return subprocess.Popen([*TRAINSHED, *arguments], env=env, cwd=ROOT, **options)


def test_exec_passes_bytes_both_ways_and_the_exit_code(console, client, job):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = command_line(console, "exec", job.id, "--", "sh", "-c", "cat; echo 错 >&2; exit 7", **pipes)
    output, errors = process.communicate(CONTENT)
    assert (output == CONTENT, errors.decode(), process.returncode) == (True, "错\n", 7)
    assert client.exec(job, ["printf", "%s", "$a; 'b'"]).stdout == b"$a; 'b'"
    with pytest.raises(TrainshedError, match="not running"):
        client.exec(job, ["true"], rank=5)


def test_exec_on_a_terminal_opens_a_shell(console, job):
    ours, theirs = pty.openpty()
    process = command_line(console, "exec", job.id, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    assert b"I have no name" not in os.read(ours, 1000)
    os.write(ours, b"test -t 0 && exit 5; exit 6\n")
    assert process.wait() == 5
    os.close(ours)


def test_cp_copies_a_folder_in_and_out_as_it_was(trainshed, client, job, tmp_path):
    (tmp_path / "-my 数据/empty").mkdir(parents=True)
    (tmp_path / "-my 数据/a 'b'.pt").write_bytes(CONTENT)
    trainshed("cp", "./-my 数据", f"{job.id}:")
    assert "-my 数据/a 'b'.pt" in trainshed("ls", f"{job.id}:-my 数据").stdout

    output_dir = client.exec(job, ["sh", "-c", 'printf %s "$OUTPUT_DIR"']).stdout.decode()
    for source, target in (("-my 数据", "by_output"), (f"{output_dir}/-my 数据/", "by_path")):
        trainshed("cp", f"{job.id}:{source}", target)
        assert (tmp_path / target / "a 'b'.pt").read_bytes() == CONTENT
        assert (tmp_path / target / "empty").is_dir()
        trainshed("cp", f"{job.id}:{source}/a 'b'.pt", f"{target}.pt")
        assert (tmp_path / f"{target}.pt").read_bytes() == CONTENT

    for missing in ("none", "/none/such"):
        assert "none" in trainshed("cp", f"{job.id}:{missing}", "by_path.pt", exits=2).stderr
    assert (tmp_path / "by_path.pt").read_bytes() == CONTENT


def test_port_forward_carries_a_large_reply(trainshed, client, job, tmp_path):
    (tmp_path / "served").write_bytes(CONTENT)
    trainshed("cp", "served", f"{job.id}:")
    with client.port_forward(job, job.spec["ports"]["web"]) as forwarder:
        threading.Thread(target=forwarder.serve_forever, daemon=True).start()
        reply = httpx.get(f"http://127.0.0.1:{forwarder.port}/served", trust_env=False)
        busy = trainshed("port-forward", job.id, f"{forwarder.port}:WEB", exits=2)
        forwarder.shutdown()
    assert reply.content == CONTENT
    assert "Cannot listen" in busy.stderr
    assert "Its named ports: web" in trainshed("port-forward", job.id, "api", exits=2).stderr


def test_an_archive_writes_and_links_nothing_outside_its_folder(tmp_path):
    entries = [
        ("./top/file", tarfile.REGTYPE, ""),
        ("./top/soft", tarfile.SYMTYPE, "file"),
        ("./top/hard", tarfile.LNKTYPE, "./top/file"),
        ("./top/up", tarfile.SYMTYPE, ".."),
        ("./top/../escaped", tarfile.REGTYPE, ""),
        ("./top/pipe", tarfile.FIFOTYPE, ""),
    ]
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, kind, link in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, link
            archive.addfile(entry, io.BytesIO())
    unpack(ChunkReader([packed.getvalue()], int), tmp_path / "copy")
    found = sorted(str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*"))
    assert found == ["copy", "copy/file", "copy/hard", "copy/soft"]
