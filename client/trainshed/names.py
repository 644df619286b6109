"""Finds the job or sweep that someone means by an ID, its start, a name or a page's address."""

import re
from typing import TYPE_CHECKING, Any, Literal

from trainshed.errors import Ambiguous, NotFound

if TYPE_CHECKING:
    from trainshed.api import Api

MOST_CANDIDATES = 10


def find(api: "Api", noun: Literal["job", "sweep"], text: str) -> dict[str, Any]:
    page = re.fullmatch(rf"\S*/{noun}s/(\w{{10}})(?:[/?#]\S*)?", text := text.strip())
    query = {"called": page[1] if page else text, "limit": MOST_CANDIDATES}
    found = api.call("GET", f"{noun}s/", params=query) if text else {"results": []}
    if not found["results"]:
        raise NotFound(f"No {noun} is called {text!r}: it does not exist, or is not yours to see.")
    if len(found["results"]) > 1:
        rows = [
            f"{each['id']}  {each['state']:9}  {each['owner']}  {each['name']}" for each in found["results"]
        ]
        lines = [f"{text!r} fits several {noun}s, newest first. Give more of an ID.", *rows]
        lines += ["and more"] if found["next"] else []
        raise Ambiguous(errors=[{"field": "", "message": line} for line in lines])
    return found["results"][0]
