from django.urls import include, path, register_converter
from django.urls.converters import StringConverter

from pools.web.pages import browser, capacity, federations, pools, profiles, tabs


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
    path("flavors/", tabs.flavor_list, name="flavors"),
    path("flavors/-/new/", tabs.edit_flavor, name="new_flavor"),
    path("flavors/-/accept/", tabs.accept_flavors, name="accept_flavors"),
    path("flavors/<name:flavor>/", tabs.edit_flavor, name="edit_flavor"),
    path("flavors/<name:flavor>/delete/", tabs.delete_flavor, name="delete_flavor"),
    path("images/", tabs.images, name="images"),
    path("images/secrets/new/", tabs.add_pull_secret, name="new_pull_secret"),
    path("images/secrets/remove/", tabs.remove_pull_secret, name="remove_pull_secret"),
    path("storage/", tabs.storage_list, name="storage"),
    path("storage/-/new/", tabs.edit_storage, name="new_storage"),
    path("storage/<name:storage>/", tabs.edit_storage, name="edit_storage"),
    path("storage/<name:storage>/delete/", tabs.delete_storage, name="delete_storage"),
    path("access/", tabs.grant_list, name="grants"),
    path("access/-/new/", tabs.edit_grant, name="new_grant"),
    path("access/<name:workspace>/", tabs.edit_grant, name="edit_grant"),
    path("access/<name:workspace>/delete/", tabs.delete_grant, name="delete_grant"),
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
