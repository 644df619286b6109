from rest_framework.routers import SimpleRouter

from pools.web.api import views

IN_POOL = r"pools/(?P<pool>[\w.-]+)"

router = SimpleRouter()
router.register("pools", views.Pools, "api-pool")
router.register(f"{IN_POOL}/flavors", views.Flavors, "api-flavor")
router.register(f"{IN_POOL}/grants", views.Grants, "api-grant")
router.register(f"{IN_POOL}/storage", views.StorageItems, "api-storage")
router.register("profiles", views.Profiles, "api-profile")
router.register("federations", views.Federations, "api-federation")

urlpatterns = router.urls
