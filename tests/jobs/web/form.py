"""The wizard without a browser: reads a page's inputs, and posts them as a browser would."""

import re
from html.parser import HTMLParser

from django.utils.datastructures import MultiValueDict


class Inputs(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values, self.options = MultiValueDict(), {}
        self.inert, self.area, self.select, self.option = False, None, None, None
        self.feed(html[html.index('<form id="wizard"') :])

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.inert |= tag == "template"
        if self.inert:
            return
        if tag == "input" and "name" in attrs:
            tickable = attrs.get("type") in ("checkbox", "radio")
            if "checked" in attrs or not tickable:
                value = attrs.get("value", "on" if tickable else "")
                line_break = "\r\n" if attrs.get("type") == "hidden" else ""
                self.values.appendlist(attrs["name"], re.sub("\r\n?|\n", line_break, value))
        elif tag == "textarea":
            self.area = attrs["name"]
        elif tag == "select":
            self.select = attrs["name"]
            self.options[self.select] = {}
        elif tag == "option" and self.select:
            self.option = attrs["value"]
            if "selected" in attrs or self.select not in self.values:
                self.values[self.select] = self.option

    def handle_data(self, text):
        if self.area:
            self.values[self.area] = re.sub("\r?\n", "\r\n", text.removeprefix("\n"))
        elif self.option is not None:
            self.options[self.select][self.option] = text

    def handle_endtag(self, tag):
        self.inert &= tag != "template"
        self.area = self.option = None
        if tag == "select":
            self.select = None


class Form:
    def __init__(self, client, response):
        self.client, self.response, self.text = client, response, response.text
        inputs = Inputs(self.text)
        self.values, self.options = inputs.values, inputs.options

    @classmethod
    def open(cls, client, query=""):
        return cls(client, client.get(f"/jobs/new/{query}"))

    def post(self, action, typed=None):
        return self.client.post("/jobs/new/", dict(self.values.lists()) | (typed or {}) | {"action": action})

    def press(self, action, typed=None):
        return Form(self.client, self.post(action, typed))

    def change(self, name, value):
        return self.press("reshape", {name: value, "changed": name})

    @property
    def errors(self):
        """The messages that stand beside inputs, by the input's name."""
        return dict(re.findall(r'id="id_([^"]+)_error"><div>(.*?)</div>', self.text))

    @property
    def reviewing(self):
        return 'data-step="review"' in self.text
