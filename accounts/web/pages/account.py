"""The signed-in user's own profile, password and API tokens."""

from copy import copy

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts import actions, audit
from accounts.access import SignedInRequest
from accounts.encryption import decrypt, encrypt
from accounts.models import Token, User
from core.forms.merging import MergingForm

NEW_TOKEN = "new_token"
PASSWORD_RULE = _("At least 8 characters; not a common password, only digits, or close to the name.")


class AccountForm(MergingForm, forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["full_name", "email"]
        help_texts = {"email": _("Notifications that you ask for by email go here.")}


class PasswordForm(PasswordChangeForm):
    def __init__(self, request: SignedInRequest) -> None:
        super().__init__(request.user, request.POST or None)
        self.fields["new_password1"].help_text = PASSWORD_RULE
        self.fields["new_password2"].help_text = ""


class TokenForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=100, help_text=_("Where you will use it, such as “laptop”.")
    )
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[(30, _("In 30 days")), (90, _("In 90 days")), (365, _("In a year")), ("", _("Never"))],
        coerce=int,
        empty_value=None,
        initial=90,
        required=False,
    )


def profile(request: SignedInRequest) -> HttpResponse:
    form = AccountForm(request.POST or None, instance=copy(request.user))
    if form.is_valid():
        actions.save_own_details(request.user, form.cleaned_data)
        messages.success(request, _("Your account is saved."))
        return redirect("accounts:profile")
    memberships = request.user.memberships.select_related("workspace").order_by("workspace__name")
    return render(request, "accounts/profile.html", {"form": form, "memberships": memberships})


def password(request: SignedInRequest) -> HttpResponse:
    form = PasswordForm(request)
    if form.is_valid():
        form.save(commit=False).save(update_fields=["password"])
        update_session_auth_hash(request, request.user)
        audit.record(request.user, "user.set_password", request.user)
        messages.success(request, _("Your password is changed, and your other sessions have ended."))
        return redirect("accounts:password")
    return render(request, "accounts/password.html", {"form": form})


@never_cache
def tokens(request: SignedInRequest) -> HttpResponse:
    form = TokenForm(request.POST or None)
    if form.is_valid():
        token, secret = Token.issue(request.user, **form.cleaned_data)
        audit.record(request.user, "token.create", token)
        # Shown after a redirect, so that a reload sends no form. Sessions are stored unencrypted.
        request.session[NEW_TOKEN] = encrypt(secret)
        return redirect("accounts:tokens")
    new = request.session.pop(NEW_TOKEN, None)
    context = {
        "form": form,
        "secret": new and decrypt(new),
        "tokens": request.user.tokens.all(),
        "url": settings.PUBLIC_URL,
    }
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke_token(request: SignedInRequest, token_id: int) -> HttpResponse:
    actions.revoke_token(get_object_or_404(request.user.tokens, pk=token_id))
    messages.success(request, _("The token is revoked."))
    return redirect("accounts:tokens")
