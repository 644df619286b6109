from django.urls import URLPattern, URLResolver
from rest_framework.routers import SimpleRouter

from jobs.api.jobs import JobViewSet
from jobs.api.templates import TemplateViewSet
from jobs.files import urls as files
from jobs.logs import urls as logs

router = SimpleRouter()
router.register("jobs", JobViewSet, "api-job")
router.register("templates", TemplateViewSet, "api-template")

urlpatterns: list[URLPattern | URLResolver] = [*router.urls, *logs.api_urlpatterns, *files.api_urlpatterns]
