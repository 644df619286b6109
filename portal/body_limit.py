"""Django saves a whole request body before any view, or any sign-in check, sees it. This bounds it."""

from typing import Any

import orjson
from django.utils.translation import gettext as _

from jobs.files.uploads import MAX_UPLOAD_BYTES

MIB = 1024 * 1024
MAX_BODY_BYTES = 16 * MIB
# With room for the form around the file.
LARGER_BODIES = dict.fromkeys(["/api/v1/uploads/", "/api/v1/uploads/check/"], MAX_UPLOAD_BYTES + 4 * MIB)


class BodyLimit:
    def __init__(self, application: Any) -> None:
        self.application = application

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        limit = LARGER_BODIES.get(scope["path"], MAX_BODY_BYTES)
        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            return await _refuse(send, limit)
        received = 0

        async def counted() -> dict[str, Any]:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
            await _refuse(send, limit)
            return {"type": "http.disconnect"}  # Django drops what it has read, and answers nothing.

        return await self.application(scope, counted, send)


async def _refuse(send: Any, limit: int) -> None:
    message = _("The request is larger than %d MiB.") % (limit // MIB)
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send(
        {"type": "http.response.body", "body": orjson.dumps({"errors": [{"field": "", "message": message}]})}
    )
