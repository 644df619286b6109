"""Takes Pyxis's --container options out of a batch script: the whole job runs in a container here."""

import re
from dataclasses import dataclass

from django.utils.translation import gettext as _

from jobs.planning import shell
from jobs.planning.kinds.slurm.srun import CONTAINER_SETTING, CONTAINER_SWITCH, srun_options
from jobs.submission.importers.notes import Notes

PLAIN = r"""(?:\$\([^()\n]*+\)|[^\s"'\\();&|])"""
# Its quotes may be those of a longer string, as in OPTIONS="--container-image=$IMAGE".
VALUE = rf"""(?:"[^"\s]*+"|'[^'\s]*+'|{PLAIN})++"""
GAP = r"(?:[ \t\n]|\\\n)++"
OPTION = re.compile(
    rf"""(?P<whole>["'])(?P<quoted>{CONTAINER_SETTING})=(?P<inside>[^"'\s]++)(?P=whole)"""
    rf"""|(?P<quote>["']?)(?P<name>{CONTAINER_SETTING})(?P=quote)(?:=|{GAP})(?P<value>{VALUE})"""
    rf"""|(?P<around>["']?){CONTAINER_SWITCH}(?![\w-])(?P=around)"""
)
VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^${}]*+))?\}")
KEEP_OPTIONS = {"", "declare", "export", "local", "readonly", "typeset"}
MAX_OPTIONS = 200


@dataclass(frozen=True)
class PyxisOption:
    name: str
    value: str  # As written.
    start: int
    end: int


def take_container(script: str, notes: Notes) -> tuple[str, str]:
    """Take Pyxis's options out. Return the script, and the image that they named if it can be pulled."""
    images, pieces, position = [], [], 0
    for option in options(script):
        line = shell.line_at(script, option.start)
        notes.add(_("The --container options were taken out: the whole job runs in its image."), line)
        value = expanded(option.value, script)
        if option.name == "--container-image":
            images.append((value, line))
        elif option.name == "--container-mounts":
            message = _("The container had the folders %(folders)s. Add a mount for each that it needs.")
            notes.add(message, line, folders=value)
        kept = f"--chdir={option.value}" if option.name == "--container-workdir" else ""
        pieces += [script[position : option.start], kept]
        position = option.end
    return "".join(pieces) + script[position:], choose_image(images, notes)


def options(script: str) -> list[PyxisOption]:
    """Return the options in directives, in srun's arguments, and in variables that srun may get."""
    if "container-" not in script:
        return []
    places = [found.span() for found in re.finditer(r"(?m)^#SBATCH[^#\n]*(#[^\s#]+[^#\n]*)?", script)]
    for command in shell.commands(script):
        words = (*command.assignments, *(command.words if command.program in KEEP_OPTIONS else ()))
        places += [(word.start, word.end) for word in words]
        if own := srun_options(command):
            places.append((own[0].start, own[-1].end))
    found = {}
    for start, end in places:
        for match in OPTION.finditer(script, start, end):
            name, value = match["quoted"] or match["name"] or "", match["value"] or ""
            if match["whole"]:
                value = f"{match['whole']}{match['inside']}{match['whole']}"
            found[match.start()] = PyxisOption(name, value, *match.span())
    return [found[start] for start in sorted(found)][:MAX_OPTIONS]


def expanded(written: str, script: str) -> str:
    """Remove quotes, and fill in the variables that the script sets just once."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        given = re.findall(
            rf"""(?m)^[ \t]*+(?:\w++ ++)?{name}=({VALUE})|\$\{{{name}:?=([^{{}}\n]*+)\}}""", script
        )
        if len(given) == 1 and len(text := "".join(given[0])) < 1024:
            return text
        return found[3] or found[0]

    for _round in range(2):
        written = VARIABLE.sub(value, written[:1024], count=8)
        written = VARIABLE.sub(lambda found: found[3] or found[0], written)
    return re.sub("[\"']", "", written)


def choose_image(images: list[tuple[str, int]], notes: Notes) -> str:
    chosen = ""
    for written, line in images:
        # Enroot writes [docker://][USER@][REGISTRY#]NAME[:TAG].
        image = re.sub(r"^(docker://)?([^@/#:]+@(?=[^/]*#))?", "", written).replace("#", "/")
        if re.search(r"^[/.~]|\.(sqsh|squashfs|sif)$|://|[$`]", image):
            message = _(
                "The container %(image)s is no image in a registry. Enter the image that it was made from."
            )
            notes.add(message, line, image=written)
        elif chosen in ("", image):
            chosen = image
            notes.add(_("%(image)s became the job's image."), line, image=image)
        else:
            notes.add(_("%(image)s was left out: a job has one image."), line, image=image)
    return chosen
