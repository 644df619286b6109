"""The Python client of a Trainshed console."""

from trainshed.client import Client
from trainshed.errors import Ambiguous, ConsoleUnreachable, NotFound, TrainshedError
from trainshed.records import Job, Sweep, Trial

__all__ = ["Ambiguous", "Client", "ConsoleUnreachable", "Job", "NotFound", "Sweep", "TrainshedError", "Trial"]
