from typing import Any

from django.urls import path

from jobs.curves.api import JobCurves
from jobs.diagnosis.api import JobDiagnosis
from jobs.logs import api, sockets

api_urlpatterns = [
    path("jobs/<slug:job_id>/logs/", api.LogText.as_view(), name="job-logs"),
    path("jobs/<slug:job_id>/logs/lines/", api.LogLines.as_view(), name="job-log-lines"),
    path("jobs/<slug:job_id>/logs/search/", api.LogSearch.as_view(), name="job-log-search"),
    path("jobs/<slug:job_id>/logs/summary/", api.LogSummary.as_view(), name="job-log-summary"),
    path("jobs/<slug:job_id>/curves/", JobCurves.as_view(), name="job-curves"),
    path("jobs/<slug:job_id>/diagnosis/", JobDiagnosis.as_view(), name="job-diagnosis"),
]
websocket_urlpatterns: list[Any] = [
    path("jobs/<slug:job_id>/logs/", sockets.LogSocket.as_asgi()),  # type: ignore[arg-type]
    path("jobs/<slug:job_id>/curves/", sockets.GrowthSocket.as_asgi()),  # type: ignore[arg-type]
]
