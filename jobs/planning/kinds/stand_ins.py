"""Programs that stand first on the PATH under a launcher's name, and start the real one in the right way."""

from collections.abc import Sequence

from jobs.runtime import script

# A function is found before the PATH, which `conda activate` and its like rearrange.
FUNCTION = '{name}() {{ "${{TRAINSHED_CONTROL:-/etc/trainshed}}/bin/{name}" "$@"; }}\n'
IMAGES_BASH_ENV = '[ ! -f "${TRAINSHED_BASH_ENV:-}" ] || . "$TRAINSHED_BASH_ENV"\n'


def stand_ins(names: Sequence[str], path: str) -> dict[str, str]:
    """Return the control files that put a script of jobs/runtime in the place of these programs."""
    functions = "".join(FUNCTION.format(name=name) for name in names if name.isidentifier())
    return {
        **{f"bin/{name}": script(path) for name in names},
        "stand_in.sh": script("stand_in.sh"),
        "functions.bash": IMAGES_BASH_ENV + functions,
    }
