"""Finds out whether the last loss that a successful job printed is not a number."""

import re

from jobs.logs.diagnosis.printed import Printed
from jobs.logs.store import Log, Source, attempt_dir
from jobs.models import Attempt

LAST_LINES = 500
_LOSS = re.compile(
    r"(?<![\w/.-])(?:train(?:ing)?[ _/]|step_|lm )?loss['\"]?(?: ?[=:]| is)? ?['\"]?(?:tensor\()?"
    r"(?P<value>-?(?:nan|inf(?:inity)?)\b|-?\.?\d)",
    re.I,
)


def last_loss_if_nan(attempt: Attempt) -> str:
    """Return the words in which it was printed, such as “loss=nan”. Empty if it is a number, or none was."""
    log = Log(attempt_dir(attempt.job_id, attempt.number))
    for segment, begin, end in log.segments(max(log.end - LAST_LINES, 0), backwards=True):
        for line in reversed(segment.lines(begin, end)):
            if line.source == Source.PROGRAM and (found := _LOSS.search(Printed.of(line).text)):
                return "" if found["value"][-1].isdigit() else found[0]
    return ""
