"""Runs an attempt on this machine, as processes that outlive the console.

All that is known of an instance lies in its folder: `pid`, `output`, `work/` and the wrapper's own files.
"""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import psutil
from django.conf import settings

from jobs.lifecycle.sighting import BY_SIGNAL, PoolView, Sighting, with_exit_code
from jobs.plan import InstancePlan, Plan
from jobs.reasons import because
from jobs.render.process import instance_to_process
from jobs.states import InstanceState

# The console's other variables may hold its secrets.
INHERITED = ("HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "CUDA_HOME")
# It waits for a line, sent once its ID is on disk, so a crash in between leaves no unknown process.
HOLD_THEN_RUN = ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh"]


def instances_root() -> Path:
    return settings.DATA_DIR / "instances"


def instance_dir(job_id: str, attempt: int, rank: int) -> Path:
    return instances_root() / f"{job_id}-{attempt}-{rank}"


def read_number(path: Path) -> int | None:
    try:
        return int(path.read_text())
    except (OSError, ValueError):
        return None


def is_running(folder: Path) -> bool:
    """Whether the instance's wrapper lives. After a reboot its ID may belong to a stranger."""
    pid = read_number(folder / "pid")
    try:
        if pid is None or os.getsid(pid) != pid:
            return False
        process = psutil.Process(pid)
        words = process.cmdline()  # Empty for a moment during exec.
        return process.status() != psutil.STATUS_ZOMBIE and (not words or str(folder) in " ".join(words))
    except (OSError, psutil.Error):
        return False


def kill_all(folders: list[Path]) -> None:
    """Programs such as torchrun put their children in sessions of their own, so look at variables too."""
    for folder in folders:
        _signal(folder, signal.SIGKILL, whole_group=True)
    marks = {str(folder) for folder in folders}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("TRAINSHED_STATE") in marks:
                process.kill()


def remove(folders: list[Path]) -> None:
    kill_all(folders)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "pid").unlink(missing_ok=True)  # Even if the program left something that cannot be removed.


class LocalDriver:
    def __init__(self, pool: str, plan: Plan) -> None:
        self.plan = plan
        launch = plan.launch
        self.folders = {
            each.name: instance_dir(launch.job_id, launch.attempt, each.rank)
            for each in plan.instances_in(pool)
        }

    def observe(self) -> PoolView:
        sightings = {name: seen for name, folder in self.folders.items() if (seen := _sight(name, folder))}
        return PoolView(sightings, missing="process_lost")

    def create(self, instances: list[InstancePlan], secrets: dict[str, str]) -> PoolView:
        try:
            for instance in instances:
                self._start(instance, secrets)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # The job waits for room.
                return replace(self.observe(), note=str(error.strerror))
            return replace(
                self.observe(), refusal=because("cannot_start", instance=instance.name, message=str(error))
            )
        return self.observe()

    def share_commit(self, commit: str) -> None:
        self._write("commit", commit)

    def set_gate(self, value: str) -> None:
        self._write("gate", value)

    def close(self, overdue: bool) -> None:
        for folder in self.folders.values():
            if is_running(folder) and not (folder / "closing").exists():
                _signal(folder, signal.SIGTERM, whole_group=False)
                (folder / "closing").touch()
        if overdue:
            kill_all(list(self.folders.values()))

    def delete(self, force: bool) -> None:
        remove(list(self.folders.values()))

    def _start(self, instance: InstancePlan, secrets: dict[str, str]) -> None:
        folder = self.folders[instance.name]
        process = instance_to_process(self.plan, instance, folder, secrets)
        (folder / "work").mkdir(parents=True, exist_ok=True)
        for path, text in process.files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        with (folder / "output").open("ab") as output:
            child = subprocess.Popen(
                [*HOLD_THEN_RUN, *process.argv],
                cwd=folder / "work",
                env=_machine_variables() | process.env,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        _replace_text(folder / "pid", str(child.pid))
        threading.Thread(target=child.communicate, args=[b"\n"], daemon=True).start()  # Also reaps it.

    def _write(self, name: str, text: str) -> None:
        for folder in self.folders.values():
            path = folder / name
            if folder.exists() and _read_text(path) != text:
                _replace_text(path, text)


def _machine_variables() -> dict[str, str]:
    # Last, so that the user's own Python wins, and `python3` is found even if they have none.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    return {name: os.environ[name] for name in INHERITED if name in os.environ} | {"PATH": path}


def _sight(name: str, folder: Path) -> Sighting | None:
    pid = read_number(folder / "pid")
    if pid is None:
        return None
    alive = is_running(folder)  # Before the exit code, which the wrapper writes before it ends.
    fetching = (folder / "fetching").exists()
    seen = Sighting(
        uid=str(pid),
        state=InstanceState.RUNNING,
        alive=alive,
        node=socket.gethostname(),
        address="127.0.0.1",
        commit=_read_text(folder / "fetched"),
        started_at=None if fetching else _changed_at(folder / "pid"),
    )
    if (code := read_number(folder / "exit")) is not None:
        seen = replace(with_exit_code(seen, name, code), finished_at=_changed_at(folder / "exit"))
        if message := _read_text(folder / "fetch-error"):
            return replace(seen, why=because("fetch_failed", instance=name, message=message), started_at=None)
        return seen
    if alive and fetching:
        return replace(seen, state=InstanceState.PENDING, why=because("fetching", instance=name))
    if alive:
        return seen
    if (folder / "closing").exists():
        return with_exit_code(seen, name, BY_SIGNAL + signal.SIGKILL)
    return replace(seen, state=InstanceState.FAILED, why=because("process_lost", instance=name))


def _read_text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _signal(folder: Path, number: int, whole_group: bool) -> None:
    pid = read_number(folder / "pid")
    if pid and is_running(folder):
        with suppress(ProcessLookupError):
            (os.killpg if whole_group else os.kill)(pid, number)


def _replace_text(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.replace(path)


def _changed_at(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)
