import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
pages = get_asgi_application()  # Loads the apps, whose models the imports below need.

from channels.auth import AuthMiddlewareStack
from channels.routing import ProtocolTypeRouter, URLRouter

from jobs.web.ports.proxy import PortHosts
from portal.body_limit import BodyLimit
from portal.origin import SameOrigin
from portal.routing import websocket_urlpatterns

sockets = SameOrigin(AuthMiddlewareStack(URLRouter(websocket_urlpatterns)))
application = PortHosts(ProtocolTypeRouter({"http": BodyLimit(pages), "websocket": sockets}))
