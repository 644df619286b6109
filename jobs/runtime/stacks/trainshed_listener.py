"""Lets take.sh read this process's stacks where py-spy cannot. It must run on Python 3.7.

A thread waits for SIGURG, which does nothing to a process that does not expect it. It writes the stacks to a
deleted file in shared memory, which take.sh finds among the process's open files.
"""

from __future__ import annotations

import _thread
import faulthandler
import os
import signal
import sys

# For when compiled code never lets go of the interpreter's lock. Then no frame changes, so this is safe too.
LAST_RESORT = 62
_open_files: list[tuple[int, os.stat_result]] = []


def install() -> None:
    if sys.platform == "linux":
        _start()
        os.register_at_fork(after_in_child=_start)


def _start() -> None:
    try:
        while _open_files:  # The parent's.
            file, identity = _open_files.pop()
            if _is_still(file, identity):
                os.close(file)
        path = f"/dev/shm/trainshed-stacks-{os.urandom(4).hex()}-{_start_thread()}"
        file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        os.unlink(path)  # noqa: PTH108 - pathlib would slow every start.
        faulthandler.register(LAST_RESORT, file)
        _open_files.append((file, os.fstat(file)))
    except (OSError, RuntimeError):
        pass  # The program matters more than its stacks.


def _start_thread() -> str:
    """Start the thread, which `threading` does not list and which takes no signal of the program's."""
    own_id: list[str] = []
    started = _thread.allocate_lock()
    started.acquire()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, set(range(1, signal.NSIG)) - {32, 33, LAST_RESORT})
    try:
        _thread.start_new_thread(_listen, (_thread.get_ident(), own_id, started))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    started.acquire()
    return "".join(own_id)


def _listen(main: int, own_id: list[str], started: _thread.LockType) -> None:
    try:
        own_id.append(os.readlink("/proc/thread-self").rpartition("/")[2])  # noqa: PTH115
    except OSError:
        return
    finally:
        started.release()
    while signal.sigwait({signal.SIGURG}):
        try:
            for file, identity in _open_files:
                if _is_still(file, identity):
                    os.write(file, _stacks(main).encode(errors="replace"))
        except Exception:
            continue


def _is_still(file: int, identity: os.stat_result) -> bool:
    """Return whether the program has left the file open. If not, the number may be another file's by now."""
    try:
        return os.path.samestat(os.fstat(file), identity)
    except OSError:
        return False


def _stacks(main: int) -> str:
    """Return them as py-spy prints them."""
    with open(f"/proc/self/task/{os.getpid()}/stat", "rb") as stat:  # noqa: PTH123
        running = stat.read().rpartition(b") ")[2].startswith(b"R")
    lines = []
    for thread, innermost in sys._current_frames().items():
        if thread == _thread.get_ident():
            continue
        state = "active" if thread == main and running else "idle"
        lines.append(f"Thread {thread} ({state})" + (': "MainThread"' if thread == main else ""))
        frame = innermost
        while frame:
            lines.append(f"    {frame.f_code.co_name} ({frame.f_code.co_filename}:{frame.f_lineno or 0})")
            frame = frame.f_back  # type: ignore[assignment]
    return "\n".join([*lines, ""])
