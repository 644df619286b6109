from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.access import SignedInRequest
from jobs.files import tokens
from jobs.web.token_form import GitTokenForm


@sensitive_post_parameters("token")
def git_tokens(request: SignedInRequest) -> HttpResponse:
    form = GitTokenForm(request.user, request.POST or None)
    if form.is_valid():
        messages.success(request, _("The git token “%(name)s” is stored.") % {"name": form.save()})
        return redirect("jobs:git-tokens")
    own = request.user.git_tokens.select_related("workspace")
    return render(request, "jobs/files/git_tokens.html", {"form": form, "tokens": own})


@require_POST
def delete_git_token(request: SignedInRequest, git_token_id: int) -> HttpResponse:
    tokens.remove(request.user, get_object_or_404(request.user.git_tokens, pk=git_token_id))
    messages.success(request, _("The git token is deleted."))
    return redirect("jobs:git-tokens")
