"""Runs an attempt on this machine, as processes that outlive the console.

All that is known of an instance lies in its folder: `pid`, `output*`, `work/` and the wrapper's own files.
"""

import errno
import os
import signal
import socket
import subprocess
import threading
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import psutil
from django.conf import settings

from core.disk import remove_tree
from jobs.lifecycle.drivers import py_spy
from jobs.lifecycle.drivers.base import Driver
from jobs.lifecycle.drivers.execs import STACKS_SECONDS
from jobs.lifecycle.drivers.shells import AnyShell, local_command, local_shell
from jobs.lifecycle.drivers.status import InstanceStatus, PoolStatus, fetch_failure, with_exit_code
from jobs.lifecycle.drivers.target import Target
from jobs.models import Instance, InstanceState, Why, because
from jobs.planning import InstancePlan, Plan
from jobs.planning.render.process import instance_to_process
from jobs.planning.render.storage import output_dir
from jobs.runtime import BY_SIGNAL, script
from pools.capacity.machine import program_path
from pools.models import Pool

# The console's other variables may hold its secrets.
INHERITED = ("HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "CUDA_HOME")
# It waits for a line, sent once its ID is on disk, so a crash in between leaves no unknown process.
HOLD_THEN_RUN = ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh"]
CHECK_SECONDS = 10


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
    """Return whether the instance's wrapper runs. After a reboot its ID may belong to another process."""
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
    # Programs such as torchrun put their children in sessions of their own, so look at variables too.
    for folder in folders:
        _signal(folder, signal.SIGKILL, whole_group=True)
    marks = {str(folder) for folder in folders}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("TRAINSHED_STATE") in marks:
                process.kill()


def remove(folders: list[Path]) -> None:
    """Kill the instances and remove their folders. What cannot be removed is left, and holds up no job."""
    kill_all(folders)
    for folder in folders:
        with suppress(OSError):
            (folder / "pid").unlink()
        remove_tree(folder)


class LocalDriver(Driver):
    def __init__(self, pool: Pool, plan: Plan, known: list[Instance]) -> None:
        super().__init__(pool, plan, known)
        resolved = plan.resolved
        self.folders = {
            each.name: instance_dir(resolved.job_id, resolved.attempt, each.rank)
            for each in plan.instances_in(pool.name)
        }

    def observe(self) -> PoolStatus:
        instances = {
            name: seen for name, folder in self.folders.items() if (seen := _status_of(name, folder))
        }
        return PoolStatus(instances, missing=Why.PROCESS_LOST)

    def create(self, instances: list[InstancePlan], secrets: dict[str, str]) -> PoolStatus:
        try:
            for instance in instances:
                self._start(instance, secrets)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # The job waits for room.
                return replace(self.observe(), note=str(error.strerror))
            return replace(
                self.observe(), refusal=because(Why.CANNOT_START, instance=instance.name, message=str(error))
            )
        return self.observe()

    def share_commit(self, commit: str) -> None:
        self._write("commit", commit)

    def admit_peers(self, addresses: list[str]) -> None:
        """Do nothing: a local job has no other pool."""

    def share_addresses(self, script: str) -> None:
        """Do nothing: local addresses are known beforehand."""

    def share_rank_table(self, table: str) -> None:
        """Do nothing: only a cluster has a device plugin."""

    def remove_finalizers(self) -> None:
        """Do nothing: a result stays in its folder."""

    def set_barrier(self, value: str) -> None:
        self._write("gate", value)

    def check_progress(self, names: set[str]) -> dict[str, str | None]:
        output = output_dir(self.plan, self.pool.name)
        return {
            name: self._run(name, "progress.sh", [output], CHECK_SECONDS)
            for name in names & self.folders.keys()
        }

    def take_stacks(self, name: str, may_spy: bool, rounds: int, pids: list[int]) -> str | None:
        return self._run(
            name, "stacks/take.sh", [str(py_spy.path()), str(rounds), *map(str, pids)], STACKS_SECONDS
        )

    def stop_containers(self, overdue: bool) -> None:
        for folder in self.folders.values():
            if is_running(folder) and not (folder / "closing").exists():
                _signal(folder, signal.SIGTERM, whole_group=False)
                (folder / "closing").touch()
        if overdue:
            kill_all(list(self.folders.values()))

    def delete(self, force: bool) -> None:
        remove(list(self.folders.values()))

    @staticmethod
    def open_shell(target: Target) -> AbstractAsyncContextManager[AnyShell]:
        attempt = target.instance.attempt
        folder = instance_dir(attempt.job_id, attempt.number, target.instance.rank)
        pid = read_number(folder / "pid") if is_running(folder) else None
        if not target.tty:
            return local_command(target.argv, folder / "work", pid, target.stdin)
        return local_shell(target.argv, folder / "work", pid)

    def _start(self, instance: InstancePlan, secrets: dict[str, str]) -> None:
        folder = self.folders[instance.name]
        process = instance_to_process(self.plan, instance, folder, secrets)
        (folder / "work").mkdir(parents=True, exist_ok=True)
        for path, text in process.files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        for program in folder.glob("bin/*"):
            program.chmod(0o755)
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

    def _run(self, name: str, path: str, arguments: list[str], seconds: float) -> str | None:
        folder = self.folders[name]
        argv = ["/bin/sh", "-c", script(path), "sh", f"TRAINSHED_STATE={folder}", *arguments]
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                argv, cwd=folder / "work", timeout=seconds, capture_output=True, errors="replace"
            ).stdout
        return None

    def _write(self, name: str, text: str) -> None:
        for folder in self.folders.values():
            path = folder / name
            if folder.exists() and _read_text(path) != text:
                _replace_text(path, text)


def _machine_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in INHERITED if name in os.environ} | {"PATH": program_path()}


def _status_of(name: str, folder: Path) -> InstanceStatus | None:
    pid = read_number(folder / "pid")
    if pid is None:
        return None
    alive = is_running(folder)  # Before the exit code, which the wrapper writes before it ends.
    fetching = (folder / "fetching").exists()
    seen = InstanceStatus(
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
        if said := _read_text(folder / "fetch-error"):
            why = because(Why.FETCH_FAILED, instance=name, message=fetch_failure(said) or said)
            return replace(seen, why=why, started_at=None)
        return seen
    if alive and fetching:
        return replace(seen, state=InstanceState.PENDING, why=because(Why.FETCHING, instance=name))
    if alive:
        return seen
    if (folder / "closing").exists():
        return with_exit_code(seen, name, BY_SIGNAL + signal.SIGKILL)
    return replace(seen, state=InstanceState.FAILED, why=because(Why.PROCESS_LOST, instance=name))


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
