"""Jupyter's settings in a notebook job. Jupyter runs this file, and gives it `get_config`."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

config = get_config()  # type: ignore[name-defined]  # noqa: F821

config.ServerApp.ip = "127.0.0.1"
config.ServerApp.port = int(os.environ["TRAINSHED_PORT"])
config.ServerApp.port_retries = 0
config.ServerApp.base_url = "/"
config.ServerApp.open_browser = False
config.ServerApp.allow_root = True
config.ServerApp.allow_remote_access = True  # Requests name the console's host for this port.
config.IdentityProvider.token = os.environ["TRAINSHED_JOB_KEY"]

# Mounts lie anywhere. New notebooks go where they outlive the job.
config.ServerApp.root_dir = "/"
config.ContentsManager.allow_hidden = True
config.FileContentsManager.preferred_dir = os.environ.get("OUTPUT_DIR") or str(Path.cwd())

# Kernels start in their notebook's folder, and should still find the job's code.
search_path = os.environ.get("PYTHONPATH", "").split(os.pathsep)
if Path.cwd() != Path("/") and str(Path.cwd()) not in search_path:
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*search_path, str(Path.cwd())]))

if os.environ.get("TRAINSHED_SHARED_NETWORK"):
    # Anyone could read a kernel's output from a TCP port. The path of a Unix socket must be short.
    config.KernelManager.transport = "ipc"
    os.environ["JUPYTER_RUNTIME_DIR"] = tempfile.mkdtemp(dir="/tmp")
    atexit.register(shutil.rmtree, os.environ["JUPYTER_RUNTIME_DIR"], ignore_errors=True)
