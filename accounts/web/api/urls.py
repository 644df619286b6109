from django.urls import path
from rest_framework.routers import SimpleRouter

from accounts.web.api import views

router = SimpleRouter()
router.register("users", views.Users, "api-user")
router.register("workspaces", views.Workspaces, "api-workspace")
router.register(r"workspaces/(?P<workspace>[\w-]+)/members", views.Members, "api-member")
router.register("tokens", views.Tokens, "api-token")

urlpatterns = [
    path("me/", views.Me.as_view(), name="api-me"),
    path("audit/", views.AuditLog.as_view(), name="api-audit"),
    *router.urls,
]
