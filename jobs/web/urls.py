from django.urls import URLPattern, URLResolver, include, path

from jobs.web.pages import (
    changes,
    detail,
    exports,
    git_tokens,
    listing,
    nodes,
    notifications,
    output,
    pool_parts,
    ports,
    queue,
    reports,
    take_over,
    template_pages,
    terminal,
)
from jobs.web.wizard.importing import import_page
from jobs.web.wizard.views import wizard

of_a_job = [
    path("", detail.job_page, name="detail"),
    path("status/", detail.status, name="status"),
    path("progress/", detail.progress, name="progress"),
    path("events/", detail.events, name="events"),
    path("stop/", changes.stop, name="stop"),
    path("interrupt/", queue.interrupt, name="interrupt"),
    path("stacks/", changes.stacks, name="stacks"),
    path("release/", changes.release, name="release"),
    path("priority/", changes.priority, name="priority"),
    path("delete/", changes.delete, name="delete"),
    path("spec/", exports.export_spec, name="export-spec"),
    path("manifests/", exports.export_manifests, name="export-manifests"),
    path("template/", template_pages.save_template, name="save-template"),
    path("output/", output.listing, name="output"),
    path("output/preview/", output.preview, name="output-preview"),
    path("terminal/<int:rank>/", terminal.terminal, name="terminal"),
    path("ports/<slug:port_name>/", ports.port, name="port"),
]

app_name = "jobs"
urlpatterns: list[URLPattern | URLResolver] = [
    path("jobs/", listing.job_list, name="list"),
    path("jobs/new/", wizard, name="new"),
    path("jobs/import/", import_page, name="import"),
    path("jobs/tensorboard/", ports.tensorboard, name="tensorboard"),
    path("jobs/<slug:job_id>/", include(of_a_job)),
    path("pools/<str:pool>/queue/", queue.queue, name="pool_queue"),
    path("pools/<str:pool>/holders/", pool_parts.holders, name="pool_holders"),
    path("pools/<str:pool>/node-health/", nodes.health, name="pool_node_health"),
    path("pools/<str:pool>/node-health/act/", nodes.act, name="pool_node_action"),
    path("pools/<str:pool>/test-job/", pool_parts.run_test_job, name="pool_test"),
    path("pools/<str:pool>/take-over/", take_over.take_over, name="pool_take_over"),
    path("account/git-tokens/", git_tokens.git_tokens, name="git-tokens"),
    path(
        "account/git-tokens/<int:git_token_id>/delete/", git_tokens.delete_git_token, name="delete-git-token"
    ),
    path("account/notifications/", notifications.preferences, name="notifications"),
    path("channels/", notifications.channels, name="channels"),
    path("channels/new/", notifications.edit_channel, name="new-channel"),
    path("channels/<int:channel_id>/", notifications.edit_channel, name="channel"),
    path("channels/<int:channel_id>/test/", notifications.try_channel, name="try-channel"),
    path("channels/<int:channel_id>/delete/", notifications.delete_channel, name="delete-channel"),
    path("usage/", reports.usage, name="usage"),
    path("templates/", template_pages.template_list, name="templates"),
    path("templates/<int:template_id>/delete/", template_pages.delete_template, name="delete-template"),
]
