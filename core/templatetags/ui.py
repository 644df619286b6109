"""The tags that every page shares. They need no `{% load %}`."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache

from django import template
from django.conf import settings
from django.forms.utils import flatatt
from django.template.loader import render_to_string
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from core.languages import in_readers_language

register = template.Library()
register.filter(in_readers_language)


@cache
def _icon_shapes() -> dict[str, list[tuple[str, dict[str, str]]]]:
    return json.loads((settings.ASSETS_DIR / "static/vendor/tabler/icons.json").read_bytes())


@register.simple_tag
@cache
def icon(name: str, classes: str = "") -> SafeString:
    """Draw an outline icon from tabler.io/icons. It is decoration: put words or an aria-label beside it."""
    shapes = format_html_join("", "<{}{}/>", ((tag, flatatt(attrs)) for tag, attrs in _icon_shapes()[name]))
    return format_html(
        '<svg class="icon {}" viewBox="0 0 24 24" aria-hidden="true">{}</svg>', classes, shapes
    )


@register.simple_tag
def when(moment: datetime | None, style: str = "relative") -> str:
    """Render a time that the browser shows in its own zone. Styles: relative, full, clock."""
    if not moment:
        return "–"
    utc = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" data-style="{}">{} UTC</time>',
        utc.isoformat(timespec="seconds"),
        style,
        f"{utc:%Y-%m-%d %H:%M}",
    )


@register.filter
def duration(length: timedelta | float | None) -> str:
    """Write a timedelta or a number of seconds in its two largest units."""
    if not isinstance(length, timedelta | float | int):
        return "–"
    total = max(0, int(length.total_seconds() if isinstance(length, timedelta) else length))
    parts = {"d": total // 86400, "h": total // 3600 % 24, "m": total // 60 % 60, "s": total % 60}
    if parts["d"]:
        return _("%(d)d d %(h)d h") % parts
    if parts["h"]:
        return _("%(h)d h %(m)d min") % parts
    return (_("%(m)d min %(s)d s") if parts["m"] else _("%(s)d s")) % parts


@register.simple_block_tag
def capture(content: str) -> str:
    """Return the block as rendered, for `{% capture as name %}`."""
    return content


@register.simple_block_tag
def empty_state(content: str, icon_name: str, title: str, text: str = "") -> SafeString:
    """Render what a page shows in place of an empty list. The block holds its buttons."""
    context = {"icon_name": icon_name, "title": title, "text": text, "buttons": content}
    return render_to_string("parts/empty.html", context)
