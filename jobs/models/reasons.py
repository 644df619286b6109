"""A reason with its arguments, and its wording in the reader's language."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.text import get_text_list
from django.utils.translation import gettext, ngettext

from core.languages import in_every_language, in_readers_language
from jobs.models.why import Category, Why


@dataclass(frozen=True)
class Reason:
    code: Why = Why.NONE
    args: dict[str, Any] = field(default_factory=dict)

    @property
    def category(self) -> Category:
        return self.code.category

    @property
    def stored(self) -> dict[str, Any]:
        return {"code": self.code, "values": self.args}

    @classmethod
    def load(cls, stored: dict[str, Any], default: Why = Why.NONE) -> "Reason":
        return cls(Why(stored.get("code", default)), stored.get("values", {}))

    @property
    def cause(self) -> "Reason":
        """The reason that this one quotes, if any."""
        code, args = self.args.get("cause", ("", {}))
        return Reason(Why(code), args)

    @property
    def sentence(self) -> str:
        args = dict(self.args)
        args["unit"] = gettext(args.get("unit", "accelerator"))
        if "cause" in args:
            args["cause"] = self.cause.sentence
        args["message"] = in_readers_language(args.get("message", ""))
        if "rank" in args:
            args["who"] = _who(args["rank"], args.get("process"))
        if self.code is Why.TOO_FEW_ACCELERATORS:
            args |= _need_and_have(**args)
        if self.code is Why.DIAGNOSED:
            args["diagnosis"] = Reason(Why(args["code"]), self.args).sentence
            if not args["cause"]:
                return args["diagnosis"]
        sentence = (str(self.code.sentence) % args).strip()
        if self.code is Why.UNRESPONSIVE and args.get("detail"):
            return " ".join([sentence, gettext("It was in %(detail)s.") % args])
        return sentence


def because(code: Why, /, cause: Reason | None = None, **args: Any) -> Reason:
    """Return a reason with the arguments that its sentence names. `cause` is a reason that it quotes."""
    if "message" in args:
        args["message"] = in_every_language(args["message"])
    # PostgreSQL's JSON has no place for NUL, and these texts come from programs' output.
    args = {name: each.replace("\0", "") if isinstance(each, str) else each for name, each in args.items()}
    return Reason(code, args if cause is None else args | {"cause": [cause.code, cause.args]})


def _who(rank: int | None, process: int | None) -> str:
    if rank is not None:
        return gettext("Rank %(rank)s") % {"rank": rank}
    if process is not None:
        return gettext("Process %(number)s of the job") % {"number": process}
    return gettext("One of the job's processes")


def _need_and_have(
    count: int, cards: int, unit: str, whole_nodes: bool, free: list[list[int]], **_more: Any
) -> dict[str, Any]:
    amount = ngettext("%(cards)d free %(unit)s", "%(cards)d free %(unit)ss", cards)
    if whole_nodes:
        need = ngettext("%(count)d node with %(amount)s", "%(count)d nodes with %(amount)s", count)
        have = [
            ngettext("%(nodes)d has %(cards)d", "%(nodes)d have %(cards)d", nodes) for _cards, nodes in free
        ]
    else:
        need = gettext("%(count)d × %(amount)s")
        have = [
            ngettext("%(nodes)d node has %(cards)d", "%(nodes)d nodes have %(cards)d", nodes)
            for _cards, nodes in free
        ]
    parts = [part % {"cards": pair[0], "nodes": pair[1]} for part, pair in zip(have, free, strict=True)]
    return {
        "need": need % {"count": count, "amount": amount % {"cards": cards, "unit": unit}},
        "have": get_text_list(parts, gettext("and")) or gettext("none is free"),
    }
