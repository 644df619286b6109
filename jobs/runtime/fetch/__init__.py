"""Fetches a code directory from a bucket or from git, as told by CODE_* variables.

It runs in the tools image and on the local pool, so it imports nothing else of Trainshed.
"""


class FetchError(Exception):
    """Its text is the English sentence. The console translates `message`, and fills in `values`."""

    def __init__(self, message: str, **values: object) -> None:
        super().__init__(message % values)
        self.message, self.values = message, values


def gettext_noop(sentence: str) -> str:
    """Mark a failure's sentence for the catalogue."""
    return sentence


def say(text: str) -> None:
    print(text, flush=True)


def add_folders(folders: set[str], path: str) -> None:
    """Add a folder and those that it lies in, which an archive or a bucket need not list."""
    while path and path not in folders:
        folders.add(path)
        path = path.rpartition("/")[0]
