"""The build hook: copies the browser libraries that package.json lists into static/vendor."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
VENDOR = ROOT / "static" / "vendor"


def fill_vendor() -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit("Building Trainshed needs npm, which fetches its browser libraries.")
    subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=ROOT, check=True)
    shutil.rmtree(VENDOR, ignore_errors=True)
    for target, source in json.loads((ROOT / "package.json").read_text())["vendor"].items():
        (VENDOR / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / "node_modules" / source, VENDOR / target)


class VendorHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        fill_vendor()
        if version != "editable":
            # A wheel may only install packages, so the top-level asset folders move inside one.
            for folder in ("templates", "static", "examples", "locale"):
                if (ROOT / folder).is_dir():
                    build_data["force_include"][str(ROOT / folder)] = f"portal/assets/{folder}"


if __name__ == "__main__":
    fill_vendor()
