"""The scripts of an upload that a command runs: their line ends and their syntax."""

import posixpath
import re
import tarfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.files.entries import MAX_PATH_BYTES
from jobs.files.origins import find_upload
from jobs.planning import Finding, Plan, Task, continuations, shell
from jobs.planning.plan import CODE_DIR
from jobs.planning.spec.values import MAX_TEXT_BYTES
from jobs.submission.preflight.remote import TIME_LIMIT_SECONDS, NotChecked, RemoteCheck
from jobs.submission.preflight.syntax import OTHER_LANGUAGE, SHELLS, mistakes

SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")
# After one of these, the file may no longer be what was uploaded.
MAY_REWRITE = {"dos2unix", "fromdos", "sed", "tr", "perl", "find", "cp", "mv", "git", "tar", "unzip", "patch"}
# A carriage return does no harm in a comment, or in what is only printed.
HARMLESS_LINE = re.compile(r"\s*+(#|$|echo [^>\\]*+$)|.*\s#")
MAX_BYTES_READ = 8 * 1024**2
MAX_SCRIPTS_CHECKED = 10


@dataclass(frozen=True)
class ScriptCall:
    path: str  # In the code directory.
    folder: str  # Where it starts.
    executed: bool  # By its #! line, not by a shell that is named.
    certain: bool


def script_checks(plan: Plan, workspace: Workspace) -> Iterator[RemoteCheck]:
    """Yield the checks of an upload's scripts. Unpacking takes time, so they run as remote checks do."""
    for task in plan.spec.tasks:
        if task.code and task.code.source == "upload":
            yield from archive_checks(plan, task, find_upload(task.code, workspace).path)


def archive_checks(plan: Plan, task: Task, archive: Path) -> Iterator[RemoteCheck]:
    for field, command in plan.spec.commands_of(task).items():
        if used := list(uses(command, ".")):
            yield RemoteCheck(field, _("The uploaded scripts"), partial(check_scripts, archive, used, field))


def uses(text: str, folder: str, certain: bool = True) -> Iterator[ScriptCall]:
    """Yield the files that a text runs, also through a launcher, as far as `cd` can be followed."""
    for command in shell.commands(text):
        if len(folder) > MAX_PATH_BYTES:  # No file of an upload lies so deep.
            return
        if command.program in MAY_REWRITE:
            certain = False
        elif command.program in ("cd", "pushd"):
            target = command.call[-1]
            certain &= target.literal
            folder = inside(folder, target.value) if target.literal else folder
        elif found := script_of(command):
            path, executed = found
            yield ScriptCall(inside(folder, path), folder, executed, certain and command.unconditional)


def script_of(command: shell.SimpleCommand) -> tuple[str, bool] | None:
    """Return the file that it runs, and whether that is executed by its #! line."""
    words = [word.value for word in command.call]
    if command.program in continuations.LAUNCHERS:
        starts = (n for n, word in enumerate(words) if word in SHELLS or word.endswith(SCRIPT_SUFFIXES))
        words = words[next(starts, len(words)) :]
    if words and posixpath.basename(words[0]) in (*SHELLS, "source", "."):
        return next(((word, False) for word in words[1:] if not word.startswith("-")), None)
    return (words[0], True) if words and "/" in words[0] else None


def inside(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(CODE_DIR, folder, path)).removeprefix(f"{CODE_DIR}/")


def check_scripts(archive: Path, used: list[ScriptCall], field: str) -> Iterator[Finding]:
    texts = read_scripts(archive, {use.path for use in used})
    waiting = list(used)
    seen: set[str] = set()
    while waiting and len(seen) < MAX_SCRIPTS_CHECKED:
        use = waiting.pop(0)
        if use.path in seen or use.path not in texts:
            continue
        seen.add(use.path)
        text = texts[use.path]
        is_shell = not OTHER_LANGUAGE.match(text) or not use.executed
        first_line = text.partition("\n")[0]
        bad_first_line = use.executed and first_line.startswith("#!") and first_line.endswith("\r")
        bad_line = any(line.endswith("\r") and not HARMLESS_LINE.match(line) for line in text.split("\n"))
        if bad_first_line or (is_shell and bad_line):
            message = _(
                "%(path)s has Windows line ends (CRLF), which the shell takes for part of each line. "
                "Save it with LF, and upload the code again."
            )
            yield Finding(field, message % {"path": use.path}, use.certain)
        elif is_shell and len(text.encode()) < MAX_TEXT_BYTES:
            for mistake in mistakes(f"{text}\n"):
                yield Finding(field, f"{use.path}: {mistake}", mistake.blocks and use.certain)
            waiting += uses(text, use.folder, use.certain)


def read_scripts(archive: Path, named: set[str]) -> dict[str, str]:
    """Return the heads of the named files, and of all that a script may call in turn."""
    texts: dict[str, str] = {}
    deadline, room = time.monotonic() + TIME_LIMIT_SECONDS, MAX_BYTES_READ
    with tarfile.open(archive, encoding="utf-8") as files:
        for member in files:
            if time.monotonic() > deadline:
                raise NotChecked(_("The upload is too large to be read in time."))
            wanted = member.name in named or (member.name.endswith(SCRIPT_SUFFIXES) and room > 0)
            if wanted and member.isfile() and (content := files.extractfile(member)):
                data = content.read(MAX_TEXT_BYTES)
                room -= len(data)
                if b"\0" not in data:
                    texts[member.name] = data.decode(errors="replace")
    return texts
