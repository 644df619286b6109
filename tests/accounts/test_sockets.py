import pytest
from channels.auth import AuthMiddlewareStack
from channels.db import database_sync_to_async as in_thread
from channels.testing import WebsocketCommunicator
from django.db import OperationalError, transaction

from accounts.access import role_in
from accounts.models import Membership, Workspace
from accounts.web import sockets
from core import broadcasts

pytestmark = pytest.mark.django_db(transaction=True)
PATIENCE = 20


class VisionSocket(sockets.ChangeSocket):
    interval = 0.05

    async def allowed(self):
        return await in_thread(lambda: bool(role_in(self.user, Workspace.objects.get(name="vision"))))()

    def broadcast_groups(self):
        return ["vision"]


@pytest.fixture
async def socket(client, member, settings):
    await client.aforce_login(member)
    cookie = f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}"
    application = AuthMiddlewareStack(VisionSocket.as_asgi())
    communicator = WebsocketCommunicator(application, "/", headers=[(b"cookie", cookie.encode())])
    yield communicator
    await communicator.disconnect(timeout=PATIENCE)


async def test_a_broadcast_reaches_the_socket(socket):
    await socket.connect(PATIENCE)
    await broadcasts.abroadcast("vision")
    assert await socket.receive_from(PATIENCE) == "changed"


def disable(user, _client):
    user.is_active = False
    user.save()


def change_password(user, _client):
    user.set_password("another long phrase")
    user.save()


def leave_workspace(user, _client):
    user.memberships.all().delete()


def sign_out(_user, client):
    client.post("/logout/")


def delete(user, _client):
    user.delete()


@pytest.mark.parametrize("lose_access", [disable, change_password, leave_workspace, sign_out, delete])
async def test_a_socket_closes_when_its_user_loses_access(socket, member, client, lose_access):
    assert (await socket.connect(PATIENCE))[0]
    await in_thread(lose_access)(member, client)
    assert (await socket.receive_output(PATIENCE))["code"] == sockets.CLOSE_FORBIDDEN


async def test_a_socket_closes_even_if_the_broadcast_is_lost(socket, lead, monkeypatch):
    monkeypatch.setattr(sockets, "RECHECK_SECONDS", 0.05)
    assert (await socket.connect(PATIENCE))[0]
    elsewhere = await Workspace.objects.acreate(name="elsewhere")
    await Membership.objects.aupdate(workspace=elsewhere)  # Sends no signal.
    assert (await socket.receive_output(PATIENCE))["code"] == sockets.CLOSE_FORBIDDEN


async def test_access_is_still_checked_after_a_database_error(socket, monkeypatch):
    monkeypatch.setattr(sockets, "RECHECK_SECONDS", 0.05)
    answers = [True, OperationalError("the database is restarting"), True, False]

    async def allowed(_socket):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    monkeypatch.setattr(VisionSocket, "allowed", allowed)
    assert (await socket.connect(PATIENCE))[0]
    assert (await socket.receive_output(PATIENCE))["code"] == sockets.CLOSE_FORBIDDEN
    assert answers == []


async def test_a_socket_whose_access_cannot_be_checked_any_more_is_closed(socket, monkeypatch):
    monkeypatch.setattr(sockets, "RECHECK_SECONDS", 0.05)
    assert (await socket.connect(PATIENCE))[0]

    async def allowed(_socket):
        raise OperationalError("the database is away")

    monkeypatch.setattr(VisionSocket, "allowed", allowed)
    assert (await socket.receive_output(PATIENCE))["code"] == sockets.CLOSE_TRY_AGAIN


def test_a_broadcast_waits_for_the_commit_and_survives_a_missing_redis(settings, tmp_path, caplog):
    layer = {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer"}
    settings.CHANNEL_LAYERS = {"default": layer | {"CONFIG": {"hosts": [f"unix://{tmp_path}/absent.sock"]}}}
    with transaction.atomic():
        broadcasts.broadcast("vision")
        assert not caplog.text
    assert "A broadcast to vision was lost" in caplog.text
