"""What fetches a task's code, and with which variables: the same for an init container and a process."""

from dataclasses import dataclass, field

from django.utils.translation import gettext_noop

from jobs.files.commits import pools_sharing
from jobs.plan import Launch, Origin, Plan
from jobs.render.variables import chosen, defaults
from jobs.spec import Code

ARCHIVE = "code.tar.gz"
FETCHER = ["-P", "-X", "utf8", "-m", "jobs.files.fetch"]  # Python's arguments.
MOXING_VERSION = "MA_MOXING_FWVER"
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")

# The scripts fail in English, and the console rewords that for each reader.
NO_FOLDER = gettext_noop("The storage “%(storage)s” has no folder “%(path)s” that user %(user)s can open.")
BAD_UPLOAD = gettext_noop("The upload cannot be unpacked: %s")

# A volume and a small upload need no keys, so any image can copy them. $CODE_FROM is where they lie.
START = """\
fail() { printf '%s\\n' "$1" | tee "$CODE_RESULT_FILE"; exit 1; }
rm -rf "$CODE_FOLDER" && mkdir "$CODE_FOLDER" && cd "$CODE_FOLDER" || exit
"""
COPY_VOLUME = f"""{START}\
[ -d "$CODE_FROM" ] ||
  fail "{NO_FOLDER % {"storage": "$CODE_STORAGE", "path": "$CODE_PATH", "user": "$(id -u)"}}"
printf 'Copying /%s from the storage %s\\n' "$CODE_PATH" "$CODE_STORAGE"
why=$(cp -RP "$CODE_FROM/." . 2>&1 && chmod -R u+rwX . 2>&1) || fail "$(printf '%s\\n' "$why" | head -n 3)"
"""
UNPACK_UPLOAD = f"""{START}\
echo 'Unpacking the upload'
why=$(tar -xzf "$CODE_FROM" 2>&1) || fail "{BAD_UPLOAD % "$why"}"
"""


@dataclass(frozen=True)
class Fetch:
    env: dict[str, str]
    secrets: list[str] = field(default_factory=list)  # Further variables. `secret_name` finds their values.
    script: str = ""  # For sh. Without one, the tools image's fetcher runs.


def secret_name(variable: str) -> str:
    """Among a job's secret values. No variable can have such a name, so no job can ask for it."""
    return f"code/{variable}"


def plan_fetch(plan: Plan, pool: str) -> Fetch | None:
    launch, code = plan.launch, plan.spec.task_in(pool).code
    if code is None or code.source == "example":
        return None
    origin = launch.origins.get(pool) or Origin()
    version = (defaults(launch, pool) | chosen(launch, pool)).get(MOXING_VERSION)
    env = {MOXING_VERSION: version} if isinstance(version, str) else {}
    if code.source == "volume":
        return Fetch(env | {"CODE_STORAGE": code.storage, "CODE_PATH": code.path}, script=COPY_VOLUME)
    if code.source == "upload" and not origin.bucket:
        return Fetch(env, script=UNPACK_UPLOAD)

    proxies = _proxies(launch, pool, code)
    env |= {name: value for name, value in proxies.items() if value is not None}
    secrets = [name for name, value in proxies.items() if value is None]
    if code.source == "git":
        return Fetch(
            env | _git(plan, pool, code), secrets + ["CODE_USERNAME", "CODE_TOKEN"] * bool(code.token)
        )
    env["CODE_SOURCE"] = "archive" if origin.digest else "bucket"
    env |= {f"CODE_{name.upper()}": value for name, value in origin.model_dump(exclude={"file"}).items()}
    return Fetch(env, [*secrets, "CODE_ACCESS_KEY", "CODE_SECRET_KEY"])


def _proxies(launch: Launch, pool_name: str, code: Code) -> dict[str, str | None]:
    """Never the job's own, and for a bucket only a site admin's: a proxy sees what is sent through it."""
    pool = launch.pools[pool_name]
    layers: dict[str, str | None] = {**pool.profile.env, **pool.env, **dict.fromkeys(pool.secret_names)}
    if code.source == "git":
        layers |= {**launch.workspace_env, **dict.fromkeys(launch.workspace_secret_names)}
    return {name: layers[name] for name in PROXY_VARIABLES if name in layers}


def _git(plan: Plan, pool: str, code: Code) -> dict[str, str]:
    pinned = plan.launch.commits.get(pool)
    scheme, colon, rest = code.address.partition(":")
    url = scheme.lower() + colon + rest  # git takes a scheme for the name of a program.
    env = {"CODE_SOURCE": "git", "CODE_ADDRESS": url, "CODE_REF": pinned or code.ref}
    if code.token:
        env["CODE_TOKEN_NAME"] = code.token
    if not pinned and not plan.standalone:
        env["CODE_RESOLVER"] = plan.instances_in(pools_sharing(plan.spec, pool)[0])[0].name
    return env
