"""Container images without a registry: folders become layers, streamed straight to containerd."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

from lab.layout import LAYERS, Node
from lab.shell import once, run

IMAGES = {
    "pause": ["busybox"],
    "busybox": ["busybox"],
    "hpc": ["hpc"],
    "tools": ["tools"],
    "torch": ["hpc", "torch"],
    "mpi5": ["hpc", "mpi5"],
}
SEARCH_PATH = "/opt/conda/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def pack_layer(name: str, folder: Path) -> None:
    LAYERS.mkdir(parents=True, exist_ok=True)
    archive = LAYERS / f"{name}.tar"
    run("tar", "--create", "--numeric-owner", "--file", archive, "--directory", folder, ".")
    with archive.open("rb") as content:
        (LAYERS / f"{name}.sha256").write_text(hashlib.file_digest(content, "sha256").hexdigest())


def load(node: Node, name: str, layers: list[str]) -> None:
    """Make lab/NAME:1 available on a running node, unless it is already."""
    recipe = json.dumps(config_of(name, layers))
    once(node.store / "loaded" / name, recipe, lambda: stream(node.socket, name, layers))


def config_of(name: str, layers: list[str]) -> dict:
    command = ["sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait"] if name == "pause" else ["sh"]
    return {
        "os": "linux",
        "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
        "config": {"Env": [f"PATH={SEARCH_PATH}"], "Cmd": command},
        "rootfs": {
            "type": "layers",
            "diff_ids": [f"sha256:{(LAYERS / f'{layer}.sha256').read_text()}" for layer in layers],
        },
    }


def stream(socket: Path, name: str, layers: list[str]) -> None:
    files = [f"{layer}.tar" for layer in layers]
    index = [{"RepoTags": [f"lab/{name}:1"], "Config": "image.json", "Layers": files}]
    argv = ["ctr", "--address", str(socket), "--namespace", "k8s.io", "images", "import", "-"]
    with (
        subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as ctr,
        tarfile.open(fileobj=ctr.stdin, mode="w|") as archive,
    ):
        for file in files:
            archive.add(LAYERS / file, file)
        for file, document in {"image.json": config_of(name, layers), "manifest.json": index}.items():
            content = json.dumps(document).encode()
            header = tarfile.TarInfo(file)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    if ctr.returncode:
        raise SystemExit(f"lab: containerd at {socket} refused lab/{name}:1")
