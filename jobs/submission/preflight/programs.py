"""Whether this machine has what a command on the local pool calls. An image cannot be looked into."""

import ast
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator

from django.utils.translation import gettext as _

from jobs.planning import Finding, Plan, Task, error, examples, shell
from jobs.planning.render.variables import configured
from jobs.submission.preflight.remote import TIME_LIMIT_SECONDS
from pools.capacity.machine import program_path

# fmt: off
# They install nothing, and leave the search for programs as it is.
HARMLESS = {
    "", ":", "[", "cat", "cd", "date", "declare", "df", "echo", "export", "false", "hostname", "local",
    "ls", "mkdir", "nvidia-smi", "printf", "pwd", "readonly", "set", "sleep", "test", "true", "ulimit",
    "umask", "unset",
}
BUILTINS = {
    ":", "[", "bg", "break", "builtin", "caller", "cd", "compgen", "continue", "declare", "dirs", "disown",
    "echo", "exit", "export", "false", "fg", "getopts", "help", "history", "jobs", "kill", "let", "local",
    "logout", "mapfile", "popd", "printf", "pushd", "pwd", "read", "readarray", "readonly", "return", "set",
    "shift", "shopt", "suspend", "test", "times", "trap", "true", "typeset", "ulimit", "umask", "unalias",
    "unset", "wait",
}
# After one of these, the command provides its own programs or has looked for them.
PROVIDES = {".", "source", "eval", "alias", "hash", "enable", "command", "type", "which", "conda", "module"}
# fmt: on
CHANGES_THE_SEARCH = re.compile(r"PATH|PYTHON(PATH|HOME|USERBASE)|BASH_ENV|HOME")
LAUNCHER_MODULES = ("torch", "accelerate", "deepspeed")
FIND_MODULES = "import sys, importlib.util as u; print(*(m for m in sys.argv[1:] if not u.find_spec(m)))"
MAX_PROGRAMS = 100


def check_programs(plan: Plan, task: Task) -> Iterator[Finding]:
    if any(map(CHANGES_THE_SEARCH.fullmatch, configured(plan.resolved, task.pool))):
        return
    used = {each.command for each in plan.instances_in(task.pool)}
    for field, text in plan.spec.commands_of(task).items():
        if text in used:
            yield from check_command(shell.parse(text), task, field)


def check_command(script: shell.Script, task: Task, field: str) -> Iterator[Finding]:
    untouched = True
    for command in script.commands[:MAX_PROGRAMS]:
        if may_provide(command):
            return
        call = command.call
        if call and call[0].literal and re.fullmatch(r"\w[\w.+-]*", name := call[0].value):
            sure = untouched and script.fails_with(command)
            path = shutil.which(name, path=program_path())
            if not path and name not in BUILTINS | script.functions and command.unconditional:
                yield Finding(field, describe_missing(name), blocks=sure)
            elif path and sure and re.fullmatch(r"python[\d.]*", name):
                for module in missing_modules(path, imported_by(call, task)):
                    message = _(
                        "%(python)s on this machine has no module %(name)s. "
                        "Install it, or choose a cluster pool."
                    )
                    yield error(field, message, python=path, name=module)
        untouched &= command.program in HARMLESS


def may_provide(command: shell.SimpleCommand) -> bool:
    words = [word.value for word in (*command.assignments, *command.words)]
    sets_path = any(CHANGES_THE_SEARCH.fullmatch(word.partition("=")[0].rstrip("+")) for word in words)
    return sets_path or "install" in words or command.program in PROVIDES


def describe_missing(name: str) -> str:
    if name == "python":
        return _("This machine has no program “python”. Write python3.")
    message = _("This machine has no program “%(name)s”. Install it, or choose a cluster pool.")
    return message % {"name": name[:100]}


def imported_by(call: tuple[shell.Word, ...], task: Task) -> list[str]:
    """Return the packages that a python call is sure to import: a launcher's, or an example's."""
    if task.code and task.code.source != "example":
        return []
    first, second = [*(word.value for word in call[1:3]), "", ""][:2]
    if first == "-m":
        return [package for package in LAUNCHER_MODULES if package == second.partition(".")[0]]
    source = examples.find(task.code.example).files.get(first, "") if task.code else ""
    names = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names += [each.name for each in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            names.append(statement.module or "")
    return sorted({name.partition(".")[0] for name in names} - sys.stdlib_module_names)


def missing_modules(python: str, modules: list[str]) -> list[str]:
    if not modules:
        return []
    try:
        arguments = [python, "-E", "-c", FIND_MODULES, *modules]
        found = subprocess.run(arguments, capture_output=True, text=True, cwd="/", timeout=TIME_LIMIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [name for name in found.stdout.split() if name in modules]
