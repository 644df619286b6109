"""Renders any Django form with Tabler's classes."""

from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting


class StyledField(forms.BoundField):
    def build_widget_attrs(self, attrs: dict[str, Any], widget: forms.Widget | None = None) -> dict[str, Any]:
        widget = widget or self.field.widget
        attrs = super().build_widget_attrs(attrs, widget)
        classes = [
            _class_of(widget),
            widget.attrs.get("class"),
            attrs.get("class"),
            "is-invalid" if self.errors else "",
        ]
        return attrs | {"class": " ".join(str(name) for name in classes if name)}


def _class_of(widget: forms.Widget) -> str:
    if isinstance(widget, forms.CheckboxInput | forms.RadioSelect):
        return "form-check-input"
    return "form-select" if isinstance(widget, forms.Select) else "form-control"


class Renderer(TemplatesSetting):
    form_template_name = "parts/form.html"
    field_template_name = "parts/field.html"
    bound_field_class = StyledField
