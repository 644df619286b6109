from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    topic: str
    result: Literal["ok", "note", "warning", "error"]
    message: str
    mend: str = ""
