from django.urls import include, path, register_converter
from django.urls.converters import StringConverter

from pools.pages import browser, capacity, federations, flavors, grants, images, pools, profiles, storage


class NameConverter(StringConverter):
    """No name starts with a hyphen, so pages under “-/” never hide one."""

    regex = r"\w[\w.-]*"


register_converter(NameConverter, "name")

in_pool = [
    path("", capacity.detail, name="detail"),
    path("nodes/", capacity.exclude_node, name="exclude_node"),
    path("settings/", pools.settings, name="settings"),
    path("checkup/", pools.check_up, name="checkup"),
    path("close/", pools.close, name="close"),
    path("delete/", pools.delete, name="delete"),
    path("flavors/", flavors.index, name="flavors"),
    path("flavors/-/new/", flavors.change, name="new_flavor"),
    path("flavors/-/accept/", flavors.accept, name="accept_flavors"),
    path("flavors/<name:flavor>/", flavors.change, name="edit_flavor"),
    path("flavors/<name:flavor>/delete/", flavors.delete, name="delete_flavor"),
    path("images/", images.index, name="images"),
    path("images/secrets/new/", images.add_secret, name="new_pull_secret"),
    path("images/secrets/remove/", images.remove_secret, name="remove_pull_secret"),
    path("storage/", storage.index, name="storage"),
    path("storage/-/new/", storage.change, name="new_storage"),
    path("storage/<name:storage>/", storage.change, name="edit_storage"),
    path("storage/<name:storage>/delete/", storage.delete, name="delete_storage"),
    path("access/", grants.index, name="grants"),
    path("access/-/new/", grants.change, name="new_grant"),
    path("access/<name:workspace>/", grants.change, name="edit_grant"),
    path("access/<name:workspace>/delete/", grants.delete, name="delete_grant"),
]

app_name = "pools"
urlpatterns = [
    path("pools/", pools.index, name="list"),
    path("pools/-/new/", pools.new, name="new"),
    path("pools/-/rbac/", pools.rights, name="rbac"),
    path("pools/-/browse/", browser.browse, name="browse"),
    path("pools/-/profiles/", profiles.index, name="profiles"),
    path("pools/-/profiles/<name:profile>/", profiles.change, name="profile"),
    path("pools/-/profiles/<name:profile>/copy/", profiles.copy, name="copy_profile"),
    path("pools/-/profiles/<name:profile>/delete/", profiles.delete, name="delete_profile"),
    path("pools/<name:pool>/", include(in_pool)),
    path("federations/", federations.index, name="federations"),
    path("federations/-/new/", federations.change, name="new_federation"),
    path("federations/<name:federation>/", federations.detail, name="federation"),
    path("federations/<name:federation>/edit/", federations.change, name="edit_federation"),
    path("federations/<name:federation>/test/", federations.test_connectivity, name="test_federation"),
    path("federations/<name:federation>/delete/", federations.delete, name="delete_federation"),
]
