"""Installs the lab's programs and builds its images' layers. A step runs again when its code changes."""

import inspect
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lab.images import pack_layer
from lab.layout import HOME, LAYERS, PROGRAMS
from lab.shell import once, run, succeeds

DEBIAN_PACKAGES = [
    "containerd",
    "iproute2",
    "iptables",
    "conntrack",
    "busybox-static",
    "mmdebstrap",
    "openssl",
]


def conda(prefix: Path, *arguments: str) -> None:
    run(
        "micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", prefix, *arguments
    )


def install_programs() -> None:
    shutil.rmtree(PROGRAMS, ignore_errors=True)
    kubernetes = [f"kubernetes-{part}=1.34.3" for part in ("server", "node", "client")]
    conda(PROGRAMS, *kubernetes, "etcd", "runc", "cni-plugins", "coredns", "seaweedfs", "rclone")


def busybox(root: Path) -> None:
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    (root / "bin").mkdir()
    shutil.copy("/bin/busybox", root / "bin")
    for applet in set(subprocess.check_output(["/bin/busybox", "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")


def hpc(root: Path) -> None:
    packages = "ca-certificates,git,procps,python3,python3-mpi4py,openmpi-bin"
    slurm = "slurmctld,slurmd,slurm-client,munge"
    run("mmdebstrap", "--quiet", "--variant=essential", f"--include={packages},{slurm}", "bookworm", root)


def tools(root: Path) -> None:
    (root / "usr/local/bin").mkdir(parents=True)
    for program in ("kubectl", "rclone"):
        shutil.copy(PROGRAMS / "bin" / program, root / "usr/local/bin")


def torch(root: Path) -> None:
    prefix = root / "opt/conda"
    conda(prefix, "--relocate-prefix", "/opt/conda", "python=3.12", "pytorch=*=cpu_generic*", "numpy")
    shutil.rmtree(prefix / "include")


def _make_layer(fill: Callable[[Path], None]) -> None:
    print(f"lab: building the layer {fill.__name__}", flush=True)
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        Path(folder).chmod(0o755)  # It becomes the containers' root.
        fill(Path(folder))
        pack_layer(fill.__name__, Path(folder))


def build() -> None:
    if not shutil.which("micromamba") or not shutil.which("apt-get"):
        raise SystemExit("lab: needs Debian, and micromamba on PATH")
    HOME.mkdir(parents=True, exist_ok=True)
    if not succeeds("dpkg", "--status", *DEBIAN_PACKAGES):
        run("apt-get", "update", "-qq")
        install = ["apt-get", "install", "-qq", "--no-install-recommends", *DEBIAN_PACKAGES]
        run(*install, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, stdout=subprocess.DEVNULL)
    once(HOME / "programs.recipe", inspect.getsource(install_programs), install_programs)
    for fill in (busybox, hpc, tools, torch):
        once(LAYERS / f"{fill.__name__}.recipe", inspect.getsource(fill), partial(_make_layer, fill))
