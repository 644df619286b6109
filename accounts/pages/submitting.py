"""Run an action for a page, and show its refusal where the user is looking."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest


def submitted(form: forms.BaseForm, action: Callable[[dict[str, Any]], object]) -> bool:
    """Whether the form was valid and `action` took its values. If not, the form holds the errors."""
    if not form.is_valid():
        return False
    try:
        action(form.cleaned_data)
    except ValidationError as error:
        form.add_error(None, error)
    return not form.errors


def attempt(request: HttpRequest, action: Callable[[], object], success: str) -> bool:
    """For a button without a form to come back to: the outcome becomes a message."""
    try:
        action()
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
        return False
    messages.success(request, success)
    return True
