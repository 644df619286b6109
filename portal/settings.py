"""The one settings file, driven by the environment. docs/configuration.md lists the variables."""

import os
import secrets
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext
from cryptography.fernet import Fernet, MultiFernet
from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from portal import authorities, paths
from portal.log_bucket import log_bucket
from portal.ports_domain import ports_domain
from portal.production import unsafe_settings

django_stubs_ext.monkeypatch()  # Lets annotations such as ModelForm[Pool] run.


def _text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def _list(name: str) -> list[str]:
    return _text(name).replace(",", " ").split()


def _flag(name: str, default: bool) -> bool:
    yes, no = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
    return _choice(name, str(default), *yes, *no) in yes


def _choice(name: str, default: str, *allowed: str) -> str:
    value = _text(name, default).lower()
    if value not in allowed:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
    return value


def _count(name: str, default: int) -> int:
    value = _text(name, str(default))
    if not value.isdecimal() or not 0 < int(value) < 10**7:
        raise ImproperlyConfigured(f"{name} must be a whole number from 1 to 9999999, not {value!r}.")
    return int(value)


ASSETS_DIR = paths.ASSETS_DIR
DATA_DIR = paths.data_dir()
DEBUG = _flag("TRAINSHED_DEBUG", False)
PRODUCTION = _flag("TRAINSHED_PRODUCTION", False)
LOCAL_POOL = _flag("TRAINSHED_LOCAL_POOL", not PRODUCTION)
if PRODUCTION and (_unsafe := list(unsafe_settings(_text, DEBUG, LOCAL_POOL))):
    raise ImproperlyConfigured("\n- ".join(["These settings are not safe for production:", *_unsafe]))
FIRST_ADMIN_PASSWORD = _text("TRAINSHED_ADMIN_PASSWORD")
METRICS_TOKEN = _text("TRAINSHED_METRICS_TOKEN")
REQUESTS_PER_MINUTE = _count("TRAINSHED_REQUESTS_PER_MINUTE", 6000)
POOL_GRACE_SECONDS = _count("TRAINSHED_POOL_GRACE_SECONDS", 300)
HANG_SECONDS = _count("TRAINSHED_HANG_SECONDS", 300)
LOG_CAP_BYTES = _count("TRAINSHED_LOG_CAP_MB", 2048) * 1024 * 1024
DISK_RESERVE_BYTES = _count("TRAINSHED_DISK_RESERVE_MB", 256) * 1024 * 1024
LOG_RETENTION_DAYS = min(_count("TRAINSHED_LOG_RETENTION_DAYS", 90), 100 * 365)
LOG_BUCKET = log_bucket(_text)
CA_BUNDLES_DIR = DATA_DIR / "ca-bundles"
_ca_file = _text("TRAINSHED_CA_FILE")
CA_CERTIFICATES = authorities.trust(_ca_file, CA_BUNDLES_DIR) if _ca_file else ""

SECRET_KEY = _text("TRAINSHED_SECRET_KEY") or paths.kept_secret(
    DATA_DIR / "secret-key", lambda: secrets.token_urlsafe(50)
)
# The first key encrypts; all of them decrypt. Fernet takes only the URL-safe spelling of base64.
ENCRYPTION_KEYS = [key.replace("+", "-").replace("/", "_") for key in _list("TRAINSHED_ENCRYPTION_KEYS")] or [
    paths.kept_secret(DATA_DIR / "encryption-key", lambda: Fernet.generate_key().decode())
]

try:
    MultiFernet([Fernet(key) for key in ENCRYPTION_KEYS])
except ValueError:
    raise ImproperlyConfigured(
        "TRAINSHED_ENCRYPTION_KEYS must hold Fernet keys, such as `openssl rand -base64 32` prints."
    ) from None

PUBLIC_URL = _text("TRAINSHED_PUBLIC_URL", "http://127.0.0.1:8000").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
    raise ImproperlyConfigured("TRAINSHED_PUBLIC_URL must look like https://trainshed.example.com.")
ALLOWED_HOSTS = [_public.hostname, "127.0.0.1", "localhost", "[::1]", *_list("TRAINSHED_ALLOWED_HOSTS")]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc.lower()}"]
PORTS_DOMAIN = ports_domain(_text("TRAINSHED_PORTS_DOMAIN"), _public)
SESSION_COOKIE_NAME = "trainshed_session"  # Cookies ignore ports, and other tools share 127.0.0.1.
BROWSER_COOKIE_NAME = "trainshed_browser"  # See accounts.throttle.
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    if PORTS_DOMAIN:  # Jobs' pages may be on neighbouring hosts, which cannot set cookies with this prefix.
        SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "__Host-trainshed_session", "__Host-trainshed_csrf"
        BROWSER_COOKIE_NAME = "__Host-trainshed_browser"
    SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # Django advises HSTS for subdomains and preloading. Both bind other hosts, so the domain's owner decides.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django.forms",
    "axes",
    "django_filters",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "core",
    "accounts",
    "pools",
    "jobs",
    "portal",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "portal.metrics.RequestTimer",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
    # Last and synchronous, so that Django runs those above in one thread, without two hops for each.
    "portal.errors.RefuseNul",
]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **{name: [NONE] for name in ("default-src", "base-uri", "frame-ancestors")},
        **{name: [SELF] for name in ("script-src", "style-src", "font-src", "connect-src", "form-action")},
        "img-src": [SELF, "data:"],
    }
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 2560 * 1024  # JSON, or a form without its files.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000  # The wizard posts four for each variable.
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "portal.upload_handler.UnnamedFileUploadHandler",
]
ROOT_URLCONF = "portal.urls"
TEMPLATES: list[dict[str, Any]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                *(f"django.templatetags.{name}" for name in ("i18n", "l10n", "static")),
                "core.templatetags.ui",
            ],
        },
    }
]
FORM_RENDERER = "core.forms.rendering.Renderer"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True  # No collectstatic step.
SERVESTATIC_MAX_AGE = 0  # Names carry no hash, so browsers revalidate by ETag.

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "trainshed.sqlite3"}
if _text("DATABASE_URL"):
    try:
        _database = dict(dj_database_url.parse(_text("DATABASE_URL")))
    except ValueError:
        raise ImproperlyConfigured(
            "DATABASE_URL must look like postgres://USER:PASSWORD@HOST/NAME."
        ) from None
if _database["ENGINE"].endswith("sqlite3"):
    # A deferred transaction that later writes fails at once, whatever the timeout.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
else:
    # Each request runs in a new thread, which would otherwise open a new connection.
    _connections = _count("TRAINSHED_DATABASE_CONNECTIONS", 24)
    _pool = {"min_size": 1, "max_size": _connections, "timeout": 10, "max_idle": 60}
    _pool["reconnect_timeout"] = 5  # Or its pauses would double for minutes, long past an outage.
    _database["OPTIONS"] = {"connect_timeout": 10, "pool": _pool, **_database.get("OPTIONS", {})}
    _database["ENGINE"] = "portal.postgresql"
DATABASES = {"default": _database}

REDIS_URL = _text("REDIS_URL", f"unix://{paths.redis_socket(DATA_DIR)}")
CHANNEL_LAYERS: dict[str, Any] = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        # redis-py's default read timeout would drop a subscription that is merely idle.
        "CONFIG": {"hosts": [{"address": REDIS_URL, "socket_timeout": None, "socket_connect_timeout": 5}]},
    }
}
CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 0  # At a limit, a thread pool pauses for up to a second.
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "accounts:login"
LOGIN_REDIRECT_URL = "home"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=10)
# By both, so that a stranger cannot lock a user out, nor one user a whole office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_VERBOSE = False
AXES_USERNAME_CALLABLE = "accounts.throttle.throttled_name"
AXES_LOCKOUT_CALLABLE = "accounts.web.pages.sign_in.locked_out"

OIDC_URL = _text("TRAINSHED_OIDC_URL").rstrip("/")
OIDC_NAME = _text("TRAINSHED_OIDC_NAME", "SSO")
OIDC_GROUPS_CLAIM = _text("TRAINSHED_OIDC_GROUPS_CLAIM", "groups")
OIDC_TRUST_DAYS = min(_count("TRAINSHED_OIDC_TRUST_DAYS", 7), 365)
if OIDC_URL:
    _provider = urlsplit(OIDC_URL)
    # Only TLS vouches for the provider's tokens.
    if _provider.scheme != "https" and _provider.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise ImproperlyConfigured("TRAINSHED_OIDC_URL must start with https://.")
    if not _text("TRAINSHED_OIDC_CLIENT_ID"):
        raise ImproperlyConfigured("TRAINSHED_OIDC_URL needs TRAINSHED_OIDC_CLIENT_ID too.")
    INSTALLED_APPS += [
        f"allauth.{app}" for app in ("account", "socialaccount", "socialaccount.providers.openid_connect")
    ]
    MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
    SOCIALACCOUNT_ADAPTER = "accounts.sso.adapter.Adapter"
    _client = {
        "provider_id": "sso",
        "client_id": _text("TRAINSHED_OIDC_CLIENT_ID"),
        "secret": _text("TRAINSHED_OIDC_CLIENT_SECRET"),
        "settings": {
            "server_url": OIDC_URL,
            "oauth_pkce_enabled": True,
            "scope": ["openid", "profile", "email", *_list("TRAINSHED_OIDC_SCOPES")],
        },
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_client]}}

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "accounts.web.api.authentication.BearerToken",
        "accounts.web.api.authentication.SessionCookie",
    ],
    "DEFAULT_PARSER_CLASSES": ["core.api.parsers.BoundedJSON"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "core.api.negotiation.Lenient",
    "DEFAULT_PAGINATION_CLASS": "core.api.pagination.Pages",
    "EXCEPTION_HANDLER": "core.api.errors.handler",
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "core.api.schema.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Trainshed API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",  # The job spec's schema comes from pydantic, which writes no earlier one.
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "ENUM_NAME_OVERRIDES": {
        "JobState": "jobs.models.states.State",
        "InstanceState": "jobs.models.states.InstanceState",
    },
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_NAME = "trainshed_language"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [ASSETS_DIR / "locale"]
TIME_ZONE = "UTC"

_log_format = _choice("TRAINSHED_LOG_FORMAT", "json" if PRODUCTION else "text", "text", "json")
_log_level = _choice("TRAINSHED_LOG_LEVEL", "warning", "info", "warning", "error")
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "message"],
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "time",
        },
    },
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": _log_format},
        "nowhere": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": _log_level.upper()},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},
        # These quote channels' addresses, which hold credentials. The sender reads Apprise's log itself.
        "apprise": {"handlers": ["nowhere"], "level": "DEBUG", "propagate": False},
        "urllib3.connection": {"level": "ERROR"},
    },
}
