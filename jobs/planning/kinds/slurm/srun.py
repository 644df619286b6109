"""Tells srun's own options from the program that it starts."""

import re

from jobs.planning import shell
from jobs.planning.kinds.slurm.directives import SWITCHES

CONTAINER_SWITCH = (
    r"--(?:no-)?container-(?:mount-home|remap-root|entrypoint-log|entrypoint|writable|readonly)"
)
CONTAINER_SETTING = r"--container-(?:image|mounts|workdir|name|env|save)"
CONTAINER_OPTION = re.compile(rf"(?:{CONTAINER_SWITCH}|{CONTAINER_SETTING})(?=$|=)")
NO_VALUE = re.compile(
    rf"{CONTAINER_SWITCH}|-[lukKvOQsE]+|--(label|unbuffered|overlap|exact|pty|kill-on-bad-exit|{'|'.join(SWITCHES)})"
)


def srun_options(command: shell.SimpleCommand) -> tuple[shell.Word, ...]:
    """Return srun's own options with their values.

    A variable among them, as in `srun $OPTIONS`, is taken to hold more.
    """
    if command.program != "srun":
        return ()
    words, is_value = command.call[1:], False
    for position, word in enumerate(words):
        if not is_value and not word.value.startswith(("-", "$")):
            return words[:position]
        is_value = bool(re.fullmatch(r"-\w|--[\w-]+", word.value)) and not NO_VALUE.fullmatch(word.value)
    return words
