from django.urls import URLPattern, URLResolver, include, path

from jobs.files import urls as files
from jobs.pages import changes, detail, exports, listing, pool_parts, template_pages
from jobs.terminal import urls as terminal
from jobs.wizard.importing import import_page
from jobs.wizard.views import wizard

of_a_job = [
    path("", detail.job_page, name="detail"),
    path("status/", detail.status, name="status"),
    path("progress/", detail.progress, name="progress"),
    path("events/", detail.events, name="events"),
    path("stop/", changes.stop, name="stop"),
    path("release/", changes.release, name="release"),
    path("priority/", changes.priority, name="priority"),
    path("delete/", changes.delete, name="delete"),
    path("spec/", exports.export_spec, name="export-spec"),
    path("manifests/", exports.export_manifests, name="export-manifests"),
    path("template/", template_pages.save_template, name="save-template"),
]

app_name = "jobs"
urlpatterns: list[URLPattern | URLResolver] = [
    path("jobs/", listing.job_list, name="list"),
    path("jobs/new/", wizard, name="new"),
    path("jobs/import/", import_page, name="import"),
    path("jobs/<slug:job_id>/", include(of_a_job)),
    path("pools/<str:pool>/holders/", pool_parts.holders, name="pool_holders"),
    path("pools/<str:pool>/failures/", pool_parts.failures, name="pool_failures"),
    path("pools/<str:pool>/test-job/", pool_parts.run_test_job, name="pool_test"),
    path("", include("jobs.notifications.urls")),
    *terminal.urlpatterns,
    *files.urlpatterns,
    path("templates/", template_pages.template_list, name="templates"),
    path("templates/<int:template_id>/delete/", template_pages.delete_template, name="delete-template"),
]
