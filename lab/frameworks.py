"""Images for tests/frameworks, which are too large for every start of the lab: python -m lab.frameworks"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lab import images
from lab.layout import HOME, LAYERS, NODES
from lab.shell import once, run

PACKAGES = "opt/frameworks"


class Base(NamedTuple):
    layers: list[str]
    python: str
    site: str  # The folder in which that Python reads .pth files.


DEBIAN = Base(["hpc"], "3.11", "usr/local/lib/python3.11/dist-packages")
TORCH = Base(["hpc", "torch"], "3.12", "opt/conda/lib/python3.12/site-packages")
FRAMEWORKS = {
    "tensorflow": (DEBIAN, ["tensorflow", "tf-keras"]),
    "mindspore": (DEBIAN, ["mindspore", "setuptools", "numpy<2"]),
    "transformers": (TORCH, ["transformers"]),
    "ray": (DEBIAN, ["ray[default]"]),
    "jax": (DEBIAN, ["jax"]),
}


def make_layer(name: str) -> None:
    base, wanted = FRAMEWORKS[name]
    print(f"lab: building the layer {name}", flush=True)
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        root = Path(folder)
        root.chmod(0o755)
        options = ["--quiet", "--only-binary=:all:", f"--python-version={base.python}"]
        run(sys.executable, "-m", "pip", "install", *options, "--target", root / PACKAGES, *wanted)
        if name == "mindspore":  # It needs OpenMP's library, and its wheel has none.
            run("apt-get", "download", "-qq", "libgomp1", cwd=root)
            run("dpkg", "--extract", *root.glob("*.deb"), root)
        (root / base.site).mkdir(parents=True)
        (root / base.site / "frameworks.pth").write_text(f"/{PACKAGES}\n")
        programs = root / "usr/local/bin"
        programs.mkdir(parents=True)
        (programs / "python").symlink_to("/usr/bin/python3")  # msrun calls it by this name.
        for script in (root / PACKAGES / "bin").iterdir():  # pip names the Python that ran it.
            if (text := script.read_bytes()).startswith(b"#!"):
                (programs / script.name).write_bytes(b"#!/usr/bin/env python3\n" + text.partition(b"\n")[2])
                (programs / script.name).chmod(0o755)
        images.pack_layer(name, root)


def stamp(name: str) -> Path:
    return LAYERS / f"{name}.recipe"


def load(name: str) -> None:
    """Put lab/NAME:1 on the running nodes of both clusters."""
    for node in NODES:
        images.load(node, name, [*FRAMEWORKS[name][0].layers, name])


def build() -> None:
    HOME.mkdir(parents=True, exist_ok=True)
    for name, recipe in FRAMEWORKS.items():
        once(stamp(name), repr(recipe), partial(make_layer, name))


if __name__ == "__main__":
    build()
