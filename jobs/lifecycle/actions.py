"""What the reconciler can decide to do in a pool."""

from enum import Enum, auto
from typing import NamedTuple


class Verb(Enum):
    CREATE = auto()
    SHARE_COMMIT = auto()
    OPEN_BARRIER = auto()
    DELETE_LOST = auto()  # The instances that are to be replaced.
    CREATE_REPLACEMENTS = auto()
    STOP_COMMANDS = auto()  # The containers stay.
    STOP_CONTAINERS = auto()
    KILL_CONTAINERS = auto()  # Their grace time is over.
    READ_SCALARS = auto()
    DELETE = auto()
    FORCE_DELETE = auto()


class Action(NamedTuple):
    verb: Verb
    pool: str
