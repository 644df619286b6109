"""A form of a page without a browser: read once, and posted later as a browser would."""

import re
from html.parser import HTMLParser

from django.utils.datastructures import MultiValueDict


class Forms(HTMLParser):
    """Each form's action and values."""

    def __init__(self, html):
        super().__init__()
        self.found, self.area, self.select = [], None, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.found.append((attrs.get("action"), MultiValueDict()))
        elif tag == "input" and "name" in attrs and attrs.get("type") != "file":
            tickable = attrs.get("type") in ("checkbox", "radio")
            if "checked" in attrs or not tickable:
                value = attrs.get("value", "on" if tickable else "")
                self.values.appendlist(attrs["name"], re.sub("[\r\n]", "", value))
        elif tag == "textarea":
            self.area = attrs["name"]
        elif tag == "select":
            self.select = attrs.get("name")
        elif tag == "option" and self.select and ("selected" in attrs or self.select not in self.values):
            self.values[self.select] = attrs["value"]

    def handle_data(self, text):
        if self.area:
            self.values[self.area] = re.sub("\r?\n", "\r\n", text.removeprefix("\n"))

    def handle_endtag(self, tag):
        self.area = None
        if tag == "select":
            self.select = None

    @property
    def values(self):
        return self.found[-1][1]


class Tab:
    """The first form at `url` that has the input `having`, or has it with the value `value`."""

    def __init__(self, client, url, having, value=None):
        self.client, self.url, self.wanted = client, url, (having, value)
        self.read(client.get(url))

    def read(self, response):
        having, value = self.wanted
        self.text = response.text
        self.action, self.values = next(
            (action or self.url, values)
            for action, values in Forms(self.text).found
            if having in values and value in (None, values[having])
        )

    def save(self, **typed):
        """Whether the form was taken. If not, the tab shows what came back. None clears a checkbox."""
        posted = {
            name: value for name, value in (dict(self.values.lists()) | typed).items() if value is not None
        }
        response = self.client.post(self.action, posted)
        if response.status_code == 200:
            self.read(response)
        return response.status_code == 302
