"""The far end of a terminal: an exec in a pod, or a process on this machine."""

import asyncio
import os
import secrets
import signal
import sys
import termios
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil

from jobs.lifecycle.drivers.target import Target
from jobs.planning.render.labels import STATE_DIR
from jobs.runtime import BY_SIGNAL
from pools.kube import AsyncKubeClient, ClusterError, Refused, Shell
from pools.kube.shell import STDERR, STDOUT

READ_BYTES = 64 * 1024
# A fresh interpreter does this, since code between fork and exec is unsafe in a process with threads.
TAKE_TERMINAL = """
import os, signal, sys
os.login_tty(os.dup(0))
for number in signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""
# Writes what to hang up into the file $1: the exec's own process group, if the runtime gave it one.
NOTE_PROCESS = """
read -r _ _ _ _ group _ </proc/$$/stat
if [ "$group" -gt 1 ]; then echo "-$group"; else echo $$; fi >"$1"
shift; exec "$@"
"""


class LocalShell:
    """The same interface as a pod's Shell, over a pseudo-terminal."""

    def __init__(self, terminal: int, process: asyncio.subprocess.Process) -> None:
        self._terminal, self._process = terminal, process
        self.exit_code: int | None = None

    async def write(self, data: bytes) -> None:
        with suppress(OSError):  # The reading side reports the end.
            while data:
                await self._ready(writing=True)
                with suppress(BlockingIOError):
                    data = data[os.write(self._terminal, data) :]

    async def end_input(self) -> None:
        """Do nothing: a terminal's input has no end."""

    async def resize(self, columns: int, rows: int) -> None:
        termios.tcsetwinsize(self._terminal, (rows, columns))

    async def frames(self) -> AsyncIterator[bytes]:
        async for data in self:
            yield bytes([STDOUT]) + data

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            # A program left in the background keeps the terminal open after the shell has ended.
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._ready(writing=False)
            try:
                data = os.read(self._terminal, READ_BYTES)
            except BlockingIOError:
                if self._process.returncode is None:
                    continue
                break
            except OSError:  # How Linux says that the other end has closed.
                break
            if not data:
                break
            yield data
        self.exit_code = await self._process.wait()

    async def _ready(self, writing: bool) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        (loop.add_writer if writing else loop.add_reader)(self._terminal, ready.set)
        try:
            await ready.wait()
        finally:
            (loop.remove_writer if writing else loop.remove_reader)(self._terminal)


class LocalCommand:
    """The same interface, over pipes."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self.exit_code: int | None = None

    async def write(self, data: bytes) -> None:
        if (pipe := self._process.stdin) and not pipe.is_closing():
            with suppress(OSError):  # The reading side reports the end.
                pipe.write(data)
                await pipe.drain()

    async def end_input(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    async def resize(self, columns: int, rows: int) -> None:
        """Do nothing: there is no terminal."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for frame in self.frames():
            yield frame[1:]

    async def frames(self) -> AsyncIterator[bytes]:
        frames: asyncio.Queue[bytes] = asyncio.Queue(1)

        async def read(channel: int, pipe: asyncio.StreamReader | None) -> None:
            while pipe and (data := await pipe.read(READ_BYTES)):
                await frames.put(bytes([channel]) + data)
            await frames.put(b"")

        pipes = {STDOUT: self._process.stdout, STDERR: self._process.stderr}
        readers = [asyncio.create_task(read(*each)) for each in pipes.items()]
        try:
            for _reader in readers:
                while frame := await frames.get():
                    yield frame
        finally:
            for reader in readers:
                reader.cancel()
        code = await self._process.wait()
        self.exit_code = code if code >= 0 else BY_SIGNAL - code


AnyShell = Shell | LocalShell | LocalCommand


@asynccontextmanager
async def pod_shell(target: Target) -> AsyncIterator[Shell]:
    pod, pid_file = target.instance.name, f"{STATE_DIR}/shell-{secrets.token_hex(8)}"
    argv = ["/bin/sh", "-c", NOTE_PROCESS, "sh", pid_file, *target.argv]
    async with (
        AsyncKubeClient(target.pool, namespace=target.namespace) as cluster,
        cluster.shell(pod, target.container, argv)
        if target.tty
        else cluster.command(pod, target.container, argv, target.stdin) as shell,
    ):
        try:
            yield shell
        finally:
            # The container runtime lets an exec run on after its connection has closed.
            hang_up = f'read -r pid <{pid_file} && kill -HUP "$pid"; ' if shell.exit_code is None else ""
            with suppress(ClusterError):
                await cluster.run(pod, target.container, ["/bin/sh", "-c", f"{hang_up}rm -f {pid_file}"])


@asynccontextmanager
async def local_shell(argv: list[str], work_dir: Path, wrapper_pid: int | None) -> AsyncIterator[LocalShell]:
    ours, theirs = os.openpty()
    try:
        process = await start_process(argv, work_dir, wrapper_pid, theirs)
    except (OSError, psutil.Error) as problem:
        os.close(ours)
        raise Refused(500, str(problem)) from problem
    finally:
        os.close(theirs)
    os.set_blocking(ours, False)
    try:
        yield LocalShell(ours, process)
    finally:
        os.close(ours)
        with suppress(ProcessLookupError):
            process.send_signal(signal.SIGHUP)


@asynccontextmanager
async def local_command(
    argv: list[str], work_dir: Path, wrapper_pid: int | None, stdin: bool
) -> AsyncIterator[LocalCommand]:
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=PIPE if stdin else DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            cwd=work_dir,
            env=_variables_of(wrapper_pid),
            start_new_session=True,
        )
    except (OSError, psutil.Error) as problem:
        raise Refused(500, str(problem)) from problem
    command = LocalCommand(process)
    try:
        yield command
    finally:
        if command.exit_code is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGHUP)
        await command.end_input()


async def start_process(
    argv: list[str], work_dir: Path, pid: int | None, terminal: int
) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", "-c", TAKE_TERMINAL, *argv),
        stdin=terminal,
        cwd=work_dir,
        env=_variables_of(pid),
    )


def _variables_of(wrapper_pid: int | None) -> dict[str, str]:
    """Return the job's variables, and none of the console's."""
    if not wrapper_pid:
        raise psutil.NoSuchProcess(0)
    return psutil.Process(wrapper_pid).environ()
