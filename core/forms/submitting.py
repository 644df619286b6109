"""Run an action for a page, and show its refusal where the user is looking."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest


def submitted(form: forms.BaseForm, action: Callable[[dict[str, Any]], object]) -> bool:
    """Call `action` with a valid form's values, and return whether it took them.

    If not, the form holds the errors.
    """
    if not form.is_valid():
        return False
    try:
        action(form.cleaned_data)
    except ValidationError as error:
        form.add_error(None, error)
    return not form.errors


def run_action(request: HttpRequest, success: str, action: Callable, *args: Any, **kwargs: Any) -> bool:
    """Call a button's action with the user and the arguments, and show the outcome as a message."""
    try:
        action(request.user, *args, **kwargs)
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
        return False
    messages.success(request, success)
    return True
