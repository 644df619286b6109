"""Copies files out of a running instance, and into one, with the image's own tar."""

import tarfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tqdm.utils import CallbackIOWrapper

from trainshed.errors import TrainshedError
from trainshed.progress import progress_bar
from trainshed.remote_command import STDOUT, RemoteCommand
from trainshed.sockets import CHUNK
from trainshed.unpacking import ChunkReader, destination, unpack

Start = Callable[..., RemoteCommand]  # Takes the command, and `stdin`.
# As with `cp`, a link that is named itself is followed.
PACK = (
    'path=$(readlink -f -- "$1") || path=$1; cd -- "$(dirname -- "$path")" && exec tar cf - "./${path##*/}"'
)
LOCATE = """
case $1 in /*) path=$1 ;; *) path=${OUTPUT_DIR:?this job has none, so give a path from /}/$1 ;; esac
if [ -d "$path" ]; then printf '%s/' "$path"; else printf %s "$path"; fi
"""
MOST_ERROR_BYTES = 2000


def copy_out(start: Start, path: str, target: Path, shows_progress: bool) -> Path:
    if not (name := PurePosixPath(path).name) or name == "..":
        raise TrainshedError("Name a file or a folder to copy.")
    place = destination(target, name)
    with start(["sh", "-c", PACK, "sh", path]) as command, progress_bar(name, None, shows_progress) as bar:
        stream = ChunkReader(_checked_output(command), bar.update)
        try:
            unpack(stream, place)
        except tarfile.TarError as error:
            stream.readall()  # The command's own failure says more.
            raise TrainshedError(f"The copy broke off, so {place} is incomplete: {error}") from error
    return place


def copy_in(start: Start, source: Path, path: str, shows_progress: bool) -> str:
    """A relative path is within $OUTPUT_DIR. Returns the path that was written."""
    source.stat()
    with start(["sh", "-c", LOCATE, "sh", path]) as command:
        located = b"".join(_checked_output(command)).decode()
    place = PurePosixPath(
        located, source.absolute().name or source.resolve().name if located.endswith("/") else ""
    )
    extract = ["sh", "-c", 'mkdir -p -- "$1" && exec tar xof - -C "$1"', "sh", str(place.parent)]
    with (
        progress_bar(place.name, source.stat().st_size if source.is_file() else None, shows_progress) as bar,
        ThreadPoolExecutor(1) as thread,
        start(extract, stdin=True) as command,
    ):
        sending = thread.submit(_send, command, source.resolve(), place.name, bar.update)
        try:
            b"".join(_checked_output(command))
        finally:
            if sending.done():
                sending.result()  # A file that cannot be read here is the cause of whatever tar says.
    sending.result()
    return str(place)


def _send(command: RemoteCommand, source: Path, name: str, on_sent: Callable[[int], object]) -> None:
    counted = CallbackIOWrapper(on_sent, command, "write")
    try:
        with suppress(BrokenPipeError), tarfile.open(fileobj=counted, mode="w|", bufsize=CHUNK) as archive:
            archive.add(source, f"./{name}")
    finally:
        command.end_input()


def _checked_output(command: RemoteCommand) -> Iterator[bytes]:
    """Yield standard output, and raise standard error if the command fails."""
    errors = b""
    for channel, data in command.output():
        if channel == STDOUT:
            yield data
        else:
            errors = (errors + data)[:MOST_ERROR_BYTES]
    if command.exit_code:
        said = " ".join(errors.decode(errors="replace").split())
        raise TrainshedError(f"The copy failed in the instance: {said or f'exit code {command.exit_code}'}")
