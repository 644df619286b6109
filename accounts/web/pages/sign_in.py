from typing import Any

from django.conf import settings
from django.contrib.auth import forms, views
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _

from accounts import throttle
from core.broadcasts import access_changed


class SignInForm(forms.AuthenticationForm):
    error_messages = forms.AuthenticationForm.error_messages | {
        "invalid_login": _("The username or the password is wrong, or the account is disabled.")
    }


@method_decorator(login_not_required, name="dispatch")
class SignIn(views.LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True
    extra_context = {"sso_name": settings.OIDC_URL and settings.OIDC_NAME}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if "HX-Request" in request.headers:
            # The session ended under an open page: this form must not land inside one of its regions.
            return HttpResponse(headers={"HX-Refresh": "true"})
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        throttle.remember_browser(response, form.get_user())
        return response


class SignOut(views.LogoutView):
    next_page = "accounts:login"

    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        user_id = request.user.pk
        response = super().post(request, *args, **kwargs)
        access_changed(user_id)  # After the session is gone, which the sign-out signal is not.
        return response


def locked_out(request: HttpRequest, *_args: Any) -> HttpResponse:
    wait = settings.AXES_COOLOFF_TIME
    response = render(request, "accounts/locked_out.html", {"minutes": wait.seconds // 60}, status=429)
    response.headers["Retry-After"] = str(wait.seconds)
    return response
