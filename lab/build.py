"""Installs the lab's programs and builds its images' layers. A step runs again when its code changes."""

import inspect
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from shlex import join, quote

from lab.images import pack_layer
from lab.layout import HOME, LAYERS, PROGRAMS
from lab.shell import once, run, succeeds
from lab.stores import stock

SOURCE = Path(__file__).parents[1]
DEBIAN_PACKAGES = [
    "containerd",
    "iproute2",
    "iptables",
    "conntrack",
    "busybox-static",
    "mmdebstrap",
    "openssl",
    "python3",
]


def conda(prefix: Path, *arguments: str) -> None:
    run(
        "micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", prefix, *arguments
    )


def install_programs() -> None:
    shutil.rmtree(PROGRAMS, ignore_errors=True)
    kubernetes = [f"kubernetes-{part}=1.34.3" for part in ("server", "node", "client")]
    s3 = "seaweedfs<4.12|>=4.21"  # Those between can spin on every core: their issue 9045.
    conda(PROGRAMS, *kubernetes, "etcd", "runc", "cni-plugins", "coredns", s3, "kubernetes-helm")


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
    """Do what docker/tools.Dockerfile does, in a chroot."""
    steps = [
        'mkdir "$1/tmp/source"',
        f'cd {quote(str(SOURCE))} && cp --parents {join(tools_sources())} "$1/tmp/source"',
        f'cp {quote(str(PROGRAMS / "bin/kubectl"))} "$1/usr/local/bin"',
        'chroot "$1" sh /tmp/source/docker/tools.sh >/dev/null',
        'rm "$1/usr/local/bin/kubectl"',
    ]
    slim = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")]
    hooks = [f"--customize-hook={step}" for step in steps]
    run("mmdebstrap", "--quiet", "--variant=minbase", *slim, *hooks, "bookworm", root)


def tools_sources() -> list[str]:
    fetcher = sorted(str(path.relative_to(SOURCE)) for path in SOURCE.glob("jobs/runtime/fetch/*.py"))
    return ["docker/tools.sh", "docker/bundles.sh", *fetcher]


def _conda_layer(root: Path, *packages: str) -> None:
    conda(root / "opt/conda", "--relocate-prefix", "/opt/conda", *packages)
    shutil.rmtree(root / "opt/conda/include")


def torch(root: Path) -> None:
    _conda_layer(root, "python=3.12", "pytorch=*=cpu_generic*", "numpy", "pip")
    scripts = root / "opt/conda/bin"
    run(scripts / "python", "-m", "pip", "install", "--quiet", "accelerate", "deepspeed", "lightning")
    for name in ("accelerate", "accelerate-launch", "deepspeed"):  # pip names Python by its present path.
        (scripts / name).write_text((scripts / name).read_text().replace(str(root), ""))


def mpi5(root: Path) -> None:
    _conda_layer(root, "python=3.12", "openmpi>=5.0.8", "mpi4py")


def services(root: Path) -> None:
    """Build a stand-in for the images of PostgreSQL and Redis that the Helm chart names."""
    _conda_layer(root, "postgresql", "redis-server")


def console_base(root: Path) -> None:
    """Do what docker/Dockerfile does, less the application, which its test adds."""
    run("mmdebstrap", "--quiet", "--variant=essential", "--include=ca-certificates,python3", "bookworm", root)
    console_step("libraries", root)


def console_step(step: str, root: Path) -> None:
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run("docker/console.sh", step, root, cwd=SOURCE, env=os.environ | {"PATH": path})


def _make_layer(fill: Callable[[Path], None]) -> None:
    print(f"lab: building the layer {fill.__name__}", flush=True)
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        Path(folder).chmod(0o755)  # It becomes the containers' root.
        fill(Path(folder))
        pack_layer(fill.__name__, Path(folder))


def build_layers(*fills: Callable[[Path], None]) -> None:
    sources = {"tools": tools_sources(), "console_base": ["docker/console.sh", "requirements.lock"]}
    for fill in fills:
        scripts = [(SOURCE / name).read_text() for name in sources.get(fill.__name__, ())]
        recipe = "".join([inspect.getsource(fill), *scripts])
        once(LAYERS / f"{fill.__name__}.recipe", recipe, partial(_make_layer, fill))


def build() -> None:
    if not shutil.which("micromamba") or not shutil.which("apt-get"):
        raise SystemExit("lab: needs Debian, and micromamba on PATH")
    HOME.mkdir(parents=True, exist_ok=True)
    if not succeeds("dpkg", "--status", *DEBIAN_PACKAGES):
        run("apt-get", "update", "-qq")
        install = ["apt-get", "install", "-qq", "--no-install-recommends", *DEBIAN_PACKAGES]
        run(*install, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, stdout=subprocess.DEVNULL)
    once(HOME / "programs.recipe", inspect.getsource(install_programs), install_programs)
    lanes = [(busybox, hpc, tools), (torch, mpi5)]  # conda's share one cache.
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda lane: build_layers(*lane), lanes))
    stock()
