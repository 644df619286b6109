from django.urls import URLPattern, URLResolver

from jobs.logs import urls as logs

urlpatterns: list[URLPattern | URLResolver] = [*logs.api_urlpatterns]
