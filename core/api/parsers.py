import codecs
from typing import IO, Any

import orjson
from django.conf import settings
from django.utils.translation import gettext as _
from rest_framework import parsers, status
from rest_framework.exceptions import APIException, ParseError

MAX_DEPTH = 64


class TooLarge(APIException):
    status_code = status.HTTP_413_REQUEST_ENTITY_TOO_LARGE


def too_large() -> str:
    message = _("The request is larger than the limit of %(size)d KiB.")
    return message % {"size": settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 1024}


class BoundedJSON(parsers.JSONParser):
    """DRF's own parser reads a body of any size, and deep nesting overflows the stack."""

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise TooLarge(too_large())
        try:
            # Unlike the standard library, orjson also refuses NaN and halves of surrogate pairs.
            data = orjson.loads(body.removeprefix(codecs.BOM_UTF8))
        except orjson.JSONDecodeError as error:
            raise ParseError(_("This is not valid JSON: %(cause)s") % {"cause": error}) from None
        level = [data]
        for _depth in range(MAX_DEPTH):
            nested = (each for each in level if isinstance(each, dict | list))
            level = [
                child for each in nested for child in (each.values() if isinstance(each, dict) else each)
            ]
        if level:
            raise ParseError(_("This is nested more than %(limit)d deep.") % {"limit": MAX_DEPTH})
        return data
