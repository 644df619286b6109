"""A log line as the diagnosis reads it: who printed it, and what sort of line it is."""

import re
from dataclasses import dataclass
from functools import cached_property

from jobs.logs.plain import as_shown
from jobs.logs.store import Line

SECOND = 10**9
LINE_BYTES = 2000

# What torch, torchrun, mpirun and srun put before a process's lines.
_PREFIX = re.compile(r"(?:\[[\w,]{1,24}\](?:<std\w+>)?:| {0,3}\d{1,5}: (?=\S|  ))+ ?")
_MPI_TAG = re.compile(r"\[\d+,\d+\]<std\w+>:")  # One for each write, so also inside a line.
_BAR = re.compile(r"\d%\||\d(?:it/s|s/it)\b|━━━|\[=*>?\.*\] ")
# A bar has no newline.
_BAR_BEFORE_TEXT = re.compile(r"^[^|]{0,80}\d%\|.{0,200}?(?:it/s|s/it)[^\]]{0,200}\](?=\S)")
_PROGRESS = re.compile(
    r"(?<![a-z])(?:steps?|epochs?|iter(?:ations?)?|batch|loss)\b[\s'\"=:\[(]{1,8}(?:\d|nan\b)", re.I
)
_COMPLAINT = re.compile(
    r"\b(?:error|fatal|fail(?:ed|ure)|cannot|can't|could ?n[o']t|unable|invalid|missing|must|required|denied"
    r"|not (?:found|set|exist|supported)|no such|unknown|unexpected|unbound|abort(?:ed|ing)|panic)\b"
    r"|^no \w|错误|失败|无法|不存在",
    re.I,
)
# What libraries print on the way out, whatever the cause.
_SHUTDOWN = re.compile(
    r"\s|\W*$|wandb: |swanlab: |frame #\d|Exception raised from |\++ \S|\[[\w.-]+:\d+\] |Fatal Python error: "
    r"|(?:Current thread|Thread) 0x|Extension modules: |terminate called |Usage: |Try '.* --help'|╭─"
    r"|\[?[WI]\d{3,4} |Set the environment variable HYDRA_|\S*env: use -"
    r"|\((?:raylet|[\w.:]{1,80} pid=)"  # Ray relays these from other processes.
    r"|.{0,200}?(?:Warning: |\bWARN(?:ING)?\b|\bINFO\b)"
)
# What a script or an exit handler says about an end that has already come: "training failed", "cleaning up".
_EPILOGUE = re.compile(
    r"\W*(?:[\w.'/-]+ ){0,3}(?:failed|finished|done|ended|exit(?:ed|ing| code| status)|elapsed|took"
    r"|real|user|sys|clean(?:ed|ing)? ?up|upload(?:ed|ing)|sync(?:ed|ing)|copying|closing|shutting down)\b"
    r"(?:[^:]*$|[^:]*: ?\d)",
    re.I,
)


@dataclass(frozen=True)
class Printed:
    line: Line
    process: str  # Its prefix, or empty.
    text: str  # Without the prefix and control codes.

    @classmethod
    def of(cls, line: Line) -> "Printed":
        text = as_shown(line.text[-LINE_BYTES:] if b"\r" in line.text.rstrip() else line.text[:LINE_BYTES])
        text = _BAR_BEFORE_TEXT.sub("", text)
        prefix = found[0] if (found := _PREFIX.match(text)) else ""
        return cls(line, prefix.strip(), _MPI_TAG.sub("", text[len(prefix) :]))

    @property
    def time(self) -> int:
        return self.line.time

    @cached_property
    def frames(self) -> int:
        """How many frames of a progress bar it holds."""
        return max(self.line.text.strip().count(b"\r"), 1) if _BAR.search(self.text) else 0

    @cached_property
    def complains(self) -> bool:
        return bool(_COMPLAINT.search(self.text)) and not (self.is_noise or self.frames)

    @cached_property
    def is_progress(self) -> bool:
        """It reports a training step. A bar does not count, since its last frame is drawn at the exit."""
        indented = self.text[:1].isspace() and "|" not in self.text
        return not (indented or self.frames or self.complains) and bool(_PROGRESS.search(self.text))

    @property
    def is_info(self) -> bool:
        return bool(re.search(r"\bINFO\b", self.text[:200]))

    @cached_property
    def is_epilogue(self) -> bool:
        return bool(_EPILOGUE.match(self.text))

    @property
    def says_failed(self) -> bool:
        return self.is_epilogue and "failed" in self.text.lower() and not _SHUTDOWN.match(self.text)

    @cached_property
    def is_noise(self) -> bool:
        """It shows neither why a program ended, nor that it went on."""
        return bool(_SHUTDOWN.match(self.text)) or self.is_epilogue
