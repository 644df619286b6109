"""What fetches a task's code, and with which variables: the same for an init container and a process."""

from dataclasses import dataclass, field

from jobs.planning.plan import Origin, Plan, ResolvedSpec
from jobs.planning.render.variables import configured
from jobs.planning.spec import Code

ARCHIVE = "code.tar.gz"
INBOX_VARIABLE = "CODE_INBOX"
FETCHER = ["-P", "-X", "utf8", "-m"]  # Python's arguments, before the fetcher's module.
MOXING_VERSION = "MA_MOXING_FWVER"
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")

# Outside a bucket, code needs no keys, so any image can copy it. $CODE_FROM is where it lies.
START = """\
fail() { printf '%s\\n' "$1" | tee "$CODE_RESULT_FILE"; exit 1; }
rm -rf "$CODE_FOLDER" && mkdir "$CODE_FOLDER" && cd "$CODE_FOLDER" || exit
"""
COPY_VOLUME = f"""{START}\
[ -d "$CODE_FROM" ] ||
  fail "The storage “$CODE_STORAGE” has no folder “$CODE_PATH” that user $(id -u) can open."
printf 'Copying /%s from the storage %s\\n' "$CODE_PATH" "$CODE_STORAGE"
why=$(cp -RP "$CODE_FROM/." . 2>&1 && chmod -R u+rwX . 2>&1) || fail "$(printf '%s\\n' "$why" | head -n 3)"
"""
UNPACK_UPLOAD = f"""{START}\
echo 'Unpacking the upload'
why=$(tar -xzf "$CODE_FROM" 2>&1) || fail "The upload cannot be unpacked: $why"
"""
# $CODE_INBOX is an empty folder, into which the console runs receive_code.sh.
AWAIT_UPLOAD = f"""{START}\
echo 'Waiting for the console to send the upload'
until [ -e "$CODE_INBOX/done" ]; do sleep 0.05 2>/dev/null || sleep 1; done
[ -f "$CODE_FROM" ] || fail "The upload cannot be stored: $(cat "$CODE_INBOX/done")"
{UNPACK_UPLOAD.removeprefix(START)}\
rm "$CODE_FROM"
"""


@dataclass(frozen=True)
class Fetch:
    env: dict[str, str]
    secrets: list[str] = field(default_factory=list)  # Further variables. `secret_name` finds their values.
    script: str = ""  # For sh. Without one, the tools image's fetcher runs.


def secret_name(variable: str) -> str:
    """Return the key of a fetch's secret. No variable can have such a name, so no job can ask for it."""
    return f"code/{variable}"


def plan_fetch(plan: Plan, pool: str) -> Fetch | None:
    resolved, code = plan.resolved, plan.spec.task_in(pool).code
    if code is None or code.source == "example":
        return None
    origin = resolved.origins.get(pool) or Origin()
    version = configured(resolved, pool).get(MOXING_VERSION)
    env = {MOXING_VERSION: version} if isinstance(version, str) else {}
    if code.source == "volume":
        return Fetch(env | {"CODE_STORAGE": code.storage, "CODE_PATH": code.path}, script=COPY_VOLUME)
    if code.source == "upload" and not origin.bucket:
        return Fetch(env, script=AWAIT_UPLOAD if origin.streamed else UNPACK_UPLOAD)

    proxies = _proxies(resolved, pool, code)
    env |= {name: value for name, value in proxies.items() if value is not None}
    secrets = [name for name, value in proxies.items() if value is None]
    if origin.ca_certificates:
        env["CODE_CA_CERTIFICATES"] = origin.ca_certificates
    if code.source == "git":
        if code.token:
            secrets += ["CODE_USERNAME", "CODE_TOKEN"]
        return Fetch(env | _git(plan, pool, code), secrets)
    env["CODE_SOURCE"] = "archive" if origin.digest else "bucket"
    place = origin.model_dump(exclude={"file", "streamed", "temporary_keys", "ca_certificates"})
    env |= {f"CODE_{name.upper()}": value for name, value in place.items()}
    secrets += ["CODE_ACCESS_KEY", "CODE_SECRET_KEY"]
    return Fetch(env, [*secrets, "CODE_SESSION_TOKEN"] if origin.temporary_keys else secrets)


def _proxies(resolved: ResolvedSpec, pool_name: str, code: Code) -> dict[str, str | None]:
    # A proxy sees all that is sent, so a job never chooses it, and for a bucket only a site admin does.
    pool = resolved.pools[pool_name]
    layers: dict[str, str | None] = {**pool.profile.env, **pool.env, **dict.fromkeys(pool.secret_names)}
    if code.source == "git":
        layers |= {**resolved.workspace_env, **dict.fromkeys(resolved.workspace_secret_names)}
    return {name: layers[name] for name in PROXY_VARIABLES if name in layers}


def _git(plan: Plan, pool: str, code: Code) -> dict[str, str]:
    pinned = plan.resolved.commits.get(pool)
    scheme, colon, rest = code.address.partition(":")
    url = scheme.lower() + colon + rest  # git takes a scheme for the name of a program.
    env = {"CODE_SOURCE": "git", "CODE_ADDRESS": url, "CODE_REF": pinned or code.ref}
    if code.token:
        env["CODE_TOKEN_NAME"] = code.token
    if not pinned and not plan.standalone:
        env["CODE_RESOLVER"] = plan.instances_in(plan.spec.pools_sharing_commit(pool)[0])[0].name
    return env
