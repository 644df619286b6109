"""Which requests pass between a browser and an instance, and with which headers."""

import re
from collections.abc import Iterable

from jobs.web.ports.hosts import scheme

Headers = list[tuple[str, str]]

HOP_BY_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"}
NOT_TO_INSTANCE = ("proxy-", "sec-websocket-", "x-forwarded-", "forwarded", "cookie")
# Some reach beyond the port's own host. Our server adds a date itself.
NOT_TO_BROWSER = {"alt-svc", "clear-site-data", "date", "strict-transport-security"}
ISOLATION = {"cross-origin-resource-policy": "same-origin", "origin-agent-cluster": "?1"}
NO_FOREIGN_FRAMES = ("content-security-policy", "frame-ancestors 'self'")
OUR_COOKIES = re.compile(r"(__Host-)?trainshed_", re.IGNORECASE)


def cookie_name() -> str:
    # With this prefix, no neighbouring host can set it.
    return "__Host-trainshed_port" if scheme() == "https" else "trainshed_port"


def set_cookie(value: str) -> tuple[str, str]:
    secure = "; Secure" if scheme() == "https" else ""
    return "set-cookie", f"{cookie_name()}={value}; Path=/; HttpOnly; SameSite=Lax{secure}"


def value_of(headers: Headers, name: str) -> str:
    return next((value for each, value in headers if each == name), "")


def own_cookie(headers: Headers) -> str:
    pairs = (cookie.partition("=") for cookie in _cookies(headers))
    return next((value for name, _equals, value in pairs if name == cookie_name()), "")


def is_navigation(method: str, headers: Headers) -> bool:
    """Return whether a tab is loading this as its page. Over plain HTTP, browsers do not say."""
    destination = value_of(headers, "sec-fetch-dest")
    asks_for_page = destination == "document" if destination else "text/html" in value_of(headers, "accept")
    return method == "GET" and asks_for_page


def is_foreign(method: str, headers: Headers) -> bool:
    """Return whether another origin's page sent this. Cookies come with it if that is a neighbouring port."""
    origin, site = value_of(headers, "origin"), value_of(headers, "sec-fetch-site")
    if site == "same-origin":  # A page's referrer policy can make its own origin "null".
        return False
    if origin:
        return origin != f"{scheme()}://{value_of(headers, 'host').lower()}"
    return site not in ("", "none") and not is_navigation(method, headers)


def to_instance(headers: Headers) -> Headers:
    kept = [(name, value) for name, value in _end_to_end(headers) if not name.startswith(NOT_TO_INSTANCE)]
    if cookies := [each for each in _cookies(headers) if not _is_ours(each)]:
        kept.append(("cookie", "; ".join(cookies)))
    return [*kept, ("x-forwarded-host", value_of(headers, "host")), ("x-forwarded-proto", scheme())]


def to_browser(headers: Headers, port: int, key_prefix: str) -> Headers:
    kept = [NO_FOREIGN_FRAMES, *ISOLATION.items()]
    for name, value in _end_to_end(headers):
        if name == "set-cookie":
            pair, *attributes = value.split(";")
            own_host_only = [each for each in attributes if not each.strip().lower().startswith("domain")]
            if not _is_ours(pair):
                kept.append((name, ";".join([pair, *own_host_only])))
        elif name == "location":
            relative = re.sub(rf"^http://(localhost|127\.0\.0\.1|0\.0\.0\.0):{port}(/+|$)", "/", value)
            kept.append((name, relative.replace(key_prefix, "") if key_prefix else relative))
        elif name not in NOT_TO_BROWSER and name not in ISOLATION:
            kept.append((name, value))
    return kept


def decoded(raw: Iterable[tuple[bytes, bytes]], encoding: str) -> Headers:
    return [(name.decode("latin-1").lower(), value.decode(encoding, "replace")) for name, value in raw]


def encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def _end_to_end(headers: Headers) -> Headers:
    named = {each.strip() for each in value_of(headers, "connection").lower().split(",")}
    return [(name, value) for name, value in headers if name not in HOP_BY_HOP and name not in named]


def _cookies(headers: Headers) -> list[str]:
    lines = (value for name, value in headers if name == "cookie")
    return [each.strip() for line in lines for each in line.split(";") if each.strip()]


def _is_ours(cookie: str) -> bool:
    # Not `csrftoken`: the console's never comes to this host, and a job may run Django too.
    return bool(OUR_COOKIES.match(cookie.strip()))
