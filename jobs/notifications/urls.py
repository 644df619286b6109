from django.urls import path

from jobs.notifications import pages

urlpatterns = [
    path("account/notifications/", pages.preferences, name="notifications"),
    path("channels/", pages.channels, name="channels"),
    path("channels/new/", pages.edit_channel, name="new-channel"),
    path("channels/<int:channel_id>/", pages.edit_channel, name="channel"),
    path("channels/<int:channel_id>/test/", pages.try_channel, name="try-channel"),
    path("channels/<int:channel_id>/delete/", pages.delete_channel, name="delete-channel"),
]
