from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    topic: str
    result: Literal["ok", "note", "warning", "error"]
    message: str
    mend: str = ""
    pending: bool = False  # A test is under way, and a later check-up has its result.
