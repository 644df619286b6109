from django.urls import path

from accounts.web.pages import account, audit_log, sign_in, users, workspaces

app_name = "accounts"
urlpatterns = [
    path("login/", sign_in.SignIn.as_view(), name="login"),
    path("logout/", sign_in.SignOut.as_view(), name="logout"),
    path("account/", account.profile, name="profile"),
    path("account/password/", account.password, name="password"),
    path("account/tokens/", account.tokens, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", account.revoke_token, name="revoke_token"),
    path("users/", users.index, name="users"),
    path("users/new/", users.create, name="new_user"),
    path("users/<int:user_id>/", users.edit, name="user"),
    path("users/<int:user_id>/delete/", users.delete, name="delete_user"),
    path("workspaces/", workspaces.index, name="workspaces"),
    path("workspaces/-/new/", workspaces.create, name="new_workspace"),
    path("workspaces/<workspace>/", workspaces.detail, name="workspace"),
    path("workspaces/<workspace>/settings/", workspaces.edit, name="edit_workspace"),
    path("workspaces/<workspace>/delete/", workspaces.delete, name="delete_workspace"),
    path(
        "workspaces/<workspace>/members/<int:user_id>/remove/", workspaces.remove_member, name="remove_member"
    ),
    path("workspaces/<workspace>/members/role/", workspaces.change_role, name="change_role"),
    path("workspaces/<workspace>/groups/", workspaces.set_group_role, name="set_group_role"),
    path("audit/", audit_log.index, name="audit"),
]
