"""Fetches a code directory from a bucket or from git, as told by CODE_* variables.

It runs in the tools image and on the local pool, so it imports nothing else of Trainshed.
"""


class Failure(Exception):
    """Its text is the sentence that the user reads."""


def gettext_noop(sentence: str) -> str:
    """Marks a failure's sentence for the catalogue, so that the console can reword it for each reader."""
    return sentence


def say(text: str) -> None:
    print(text, flush=True)
