from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.urls import URLPattern, URLResolver, include, path
from django.views.i18n import JavaScriptCatalog, set_language
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from jobs.web.pages.home.views import home
from portal import errors, health
from portal.metrics import metrics

handler400, handler404, handler500 = errors.bad_request, errors.not_found, errors.server_error

api_page = SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="portal/api.html")

api: list[URLPattern | URLResolver] = [
    path("", include("accounts.web.api.urls")),
    path("", include("pools.web.api.urls")),
    path("schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("docs/", api_page, name="api-docs"),
    path("", include("jobs.web.api.urls")),
]

urlpatterns = [
    path("", home, name="home"),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics, name="metrics"),
    path("health-banner/", health.banner, name="health-banner"),
    path("", include("accounts.web.urls")),
    path("", include("pools.web.urls")),
    path("api/v1/", include(api)),
    path("language/", login_not_required(set_language), name="set-language"),
    path("translations.js", JavaScriptCatalog.as_view(), name="javascript-catalog"),
    path("", include("jobs.web.urls")),
]
if settings.OIDC_URL:
    urlpatterns.append(path("", include("accounts.web.sso_urls")))
