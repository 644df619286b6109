from django.urls import path

from jobs.files.api.output import OutputFile, OutputList
from jobs.files.api.tokens import GitTokenViewSet
from jobs.files.api.uploads import UploadViewSet
from jobs.files.pages import output, tokens

urlpatterns = [
    path("jobs/<slug:job_id>/output/", output.listing, name="output"),
    path("jobs/<slug:job_id>/output/preview/", output.preview, name="output-preview"),
    path("account/git-tokens/", tokens.git_tokens, name="git-tokens"),
    path("account/git-tokens/<int:git_token_id>/delete/", tokens.delete_git_token, name="delete-git-token"),
]
api_urlpatterns = [
    path("jobs/<slug:job_id>/output/", OutputList.as_view(), name="job-output"),
    path("jobs/<slug:job_id>/output/file/", OutputFile.as_view(), name="job-output-file"),
    path("uploads/", UploadViewSet.as_view({"post": "create"}), name="api-uploads"),
    path("uploads/<slug:upload_id>/", UploadViewSet.as_view({"get": "retrieve"}), name="api-upload"),
    path("git-tokens/", GitTokenViewSet.as_view({"get": "list", "post": "create"}), name="api-git-tokens"),
    path(
        "git-tokens/<int:git_token_id>/", GitTokenViewSet.as_view({"delete": "destroy"}), name="api-git-token"
    ),
]
