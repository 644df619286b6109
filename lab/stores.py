"""The nodes' image stores. The images are unpacked once, and the other nodes get hard links to them."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from lab import images
from lab.layout import HOME, NODES
from lab.shell import once, run, succeeds, wait_for


def stock() -> None:
    recipe = json.dumps({name: images.config_of(name, layers) for name, layers in images.IMAGES.items()})
    once(HOME / "stores.recipe", recipe, _stock)


def _stock() -> None:
    for node in NODES:
        shutil.rmtree(node.store, ignore_errors=True)
    first, *others = (node.store for node in NODES)
    _unpack_into(first)
    for store in others:
        run("cp", "--archive", "--link", first, store)
        for database in first.glob("containerd/*/*.db"):  # The only files that containerd changes in place.
            run("cp", "--remove-destination", database, store / database.relative_to(first))


def _unpack_into(store: Path) -> None:
    print("lab: unpacking the images", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        socket, config = Path(folder, "containerd.sock"), Path(folder, "containerd.toml")
        config.write_text(f"""
            version = 2
            root = "{store}/containerd"
            state = "{folder}/state"
            disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.grpc.v1.cri"]
            grpc.address = "{socket}"
        """)
        argv = ["unshare", "--mount", "containerd", "--log-level=error", f"--config={config}"]
        with subprocess.Popen(argv) as containerd:
            try:
                wait_for("containerd", lambda: socket.exists() and succeeds("ctr", "-a", socket, "version"))
                for name, layers in images.IMAGES.items():
                    images.stream(socket, name, layers)
            finally:
                containerd.terminate()
