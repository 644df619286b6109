"""A reader of the tutorial, who uses only the commands and the labels that it gives."""

import os
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

from tests.harness.cluster import KUBECTL
from tests.harness.console import ROOT, TRAINSHED

TUTORIAL = ROOT / "docs" / "tutorial.md"
RETAKE_PICTURES = bool(os.environ.get("PICTURES"))


class Reader:
    def __init__(self, console, page, folder, namespace):
        self.console, self.page, self.folder, self.namespace = console, page, folder, namespace
        text = TUTORIAL.read_text()
        self.prose = " ".join(text.split())
        blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        self.commands = [textwrap.dedent(block).strip().replace("training", namespace) for block in blocks]
        self.pictures = re.findall(r"\(pictures/(.*?)\.png\)", text)

    def next_commands(self):
        """Returns the tutorial's next block of shell commands."""
        return self.commands.pop(0)

    def run(self, commands):
        """Runs commands as in the second terminal, and returns their output."""
        env = self.console.env | {
            "PATH": f"{Path(KUBECTL).parent}:{os.environ['PATH']}",
            "KUBECONFIG": os.environ["LAB_KUBECONFIG_A"],
            "TRAINSHED_URL": self.console.url,
            "XDG_CONFIG_HOME": str(self.folder),
        }
        script = commands.replace(".venv/bin/trainshed", shlex.join(TRAINSHED))
        argv = ["bash", "-e", "-o", "pipefail", "-c", script]
        result = subprocess.run(argv, env=env, cwd=self.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def label(self, text):
        """Returns the text, after checking that the tutorial has it in bold."""
        assert f"**{text}**" in self.prose, f"The tutorial does not name “{text}”."
        return text

    def press(self, name):
        self.page.get_by_role("button", name=self.label(name), exact=True).first.click()

    def follow(self, name):
        self.page.get_by_role("link", name=self.label(name)).last.click()

    def field(self, name):
        return self.page.get_by_label(re.compile(rf"^\s*{self.label(name)}\W*$")).locator("visible=true")

    def confirm(self):
        self.page.locator("#confirm [value=yes]").click()

    def picture(self, name, sidebar=False):
        """Checks that the tutorial shows this picture next, and takes it again if PICTURES is set."""
        assert self.pictures.pop(0) == name
        if not RETAKE_PICTURES:
            return
        page, path = self.page, TUTORIAL.parent / "pictures" / f"{name}.png"
        page.evaluate("document.activeElement.blur(); scrollTo({top: 0, behavior: 'instant'})")
        page.mouse.move(0, 0)
        left = 0 if sidebar else page.locator(".sidebar").bounding_box()["width"]
        page.screenshot(path=path, clip={"x": left, "y": 0, **page.viewport_size}, animations="disabled")
