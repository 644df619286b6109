"""The build hook: fills static/vendor from package.json, and compiles the translations."""

import hashlib
import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import polib
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
VENDOR = ROOT / "static" / "vendor"
STAMP = VENDOR / "lock.sha256"


def npm_install() -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit("Building Trainshed needs npm, which fetches its browser libraries.")
    command = [npm, "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    for seconds in (60, 120, 600):  # npm waits for ever on a download that has stalled.
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, cwd=ROOT, check=True, timeout=seconds)
            return
    raise SystemExit("npm could not fetch the browser libraries in time.")


def fill_vendor() -> None:
    package = (ROOT / "package.json").read_bytes()
    wanted = hashlib.sha256(package + (ROOT / "package-lock.json").read_bytes()).hexdigest()
    if STAMP.exists() and STAMP.read_text() == wanted:
        return
    npm_install()
    shutil.rmtree(VENDOR, ignore_errors=True)
    for target, source in json.loads(package)["vendor"].items():
        (VENDOR / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / "node_modules" / source, VENDOR / target)
    STAMP.write_text(wanted)


def compile_translations() -> None:
    for catalog in ROOT.glob("locale/*/LC_MESSAGES/*.po"):
        polib.pofile(str(catalog)).save_as_mofile(str(catalog.with_suffix(".mo")))


class AssetsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        fill_vendor()
        compile_translations()
        if version != "editable":
            # A wheel may only install packages, so the top-level asset folders move inside one.
            for folder in ("templates", "static", "examples", "locale"):
                build_data["force_include"][str(ROOT / folder)] = f"portal/assets/{folder}"
