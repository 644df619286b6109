from django.urls import URLPattern, URLResolver, include, path
from rest_framework.routers import SimpleRouter

from jobs.web.api import logs
from jobs.web.api.comparison import Comparison
from jobs.web.api.curves import JobCurves
from jobs.web.api.diagnosis import JobDiagnosis
from jobs.web.api.git_tokens import GitTokenViewSet
from jobs.web.api.jobs import JobViewSet
from jobs.web.api.nodes import NodeHealthViewSet
from jobs.web.api.output import OutputArchive, OutputFile, OutputList
from jobs.web.api.ports import JobPort, JobPorts, Notebooks, TensorBoards
from jobs.web.api.queue import QueueViewSet
from jobs.web.api.reports import UsageReportView
from jobs.web.api.stacks import JobStacks
from jobs.web.api.sweeps import SweepViewSet
from jobs.web.api.take_over import TakeOverViewSet
from jobs.web.api.templates import TemplateViewSet
from jobs.web.api.uploads import UploadViewSet
from jobs.web.api.usage import JobUsage, JobUsageCharts

router = SimpleRouter()
router.register("jobs", JobViewSet, "api-job")
router.register("sweeps", SweepViewSet, "api-sweep")
router.register("templates", TemplateViewSet, "api-template")
router.register("uploads", UploadViewSet, "api-upload")
router.register("git-tokens", GitTokenViewSet, "api-git-token")

of_a_job = [
    path("logs/", logs.LogText.as_view(), name="job-logs"),
    path("logs/lines/", logs.LogLines.as_view(), name="job-log-lines"),
    path("logs/search/", logs.LogSearch.as_view(), name="job-log-search"),
    path("logs/summary/", logs.LogSummary.as_view(), name="job-log-summary"),
    path("curves/", JobCurves.as_view(), name="job-curves"),
    path("usage/", JobUsage.as_view(), name="job-usage"),
    path("usage/charts/", JobUsageCharts.as_view(), name="job-usage-charts"),
    path("stacks/", JobStacks.as_view(), name="job-stacks"),
    path("ports/", JobPorts.as_view()),
    path("ports/<slug:port_name>/", JobPort.as_view()),
    path("diagnosis/", JobDiagnosis.as_view(), name="job-diagnosis"),
    path("output/", OutputList.as_view(), name="job-output"),
    path("output/file/", OutputFile.as_view(), name="job-output-file"),
    path("output/archive/", OutputArchive.as_view(), name="job-output-archive"),
]
urlpatterns: list[URLPattern | URLResolver] = [
    path("jobs/compare/", Comparison.as_view(), name="api-compare"),
    *router.urls,
    path("jobs/<slug:job_id>/", include(of_a_job)),
    path("tensorboards/", TensorBoards.as_view()),
    path("notebooks/", Notebooks.as_view()),
    path("usage/", UsageReportView.as_view(), name="api-usage"),
    path("pools/<str:pool>/queue/", QueueViewSet.as_view({"get": "retrieve"})),
    path("pools/<str:pool>/node-health/", NodeHealthViewSet.as_view({"get": "retrieve"})),
    path("pools/<str:pool>/node-health/test/", NodeHealthViewSet.as_view({"post": "test"})),
    path("pools/<str:pool>/node-health/reopen/", NodeHealthViewSet.as_view({"post": "reopen"})),
    path("pools/<str:pool>/take-over/", TakeOverViewSet.as_view({"get": "retrieve", "post": "create"})),
]
