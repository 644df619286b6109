"""The manual's relative links, anchors and pictures lead somewhere."""

import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
LARGEST_PICTURE_BYTES = 120_000


@cache
def prose(page):
    """Returns the page's text without its code blocks."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """Returns the anchors of the page's headings, as GitHub derives them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yields the file and the anchor of each relative link or picture."""
    for target in re.findall(r"\]\((?!https?:)(.+?)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(DOCS.glob("*.md")) - {file for file, _anchor in links(ROOT / "README.md")} == set()


def test_every_picture_is_shown_and_small():
    shown = {file for page in PAGES for file, _anchor in links(page)}
    for picture in DOCS.glob("**/*.png"):
        assert picture in shown
        assert picture.stat().st_size < LARGEST_PICTURE_BYTES, picture.name
