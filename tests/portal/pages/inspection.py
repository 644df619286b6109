"""What is wrong with the page that a browser shows."""

import re

import polib

from tests.harness.console import ROOT
from tests.portal.test_chinese import CATALOGS, PLACEHOLDER

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
RUN_AXE = """async ([theme, rules, exclude]) => {
  document.documentElement.dataset.bsTheme = theme;
  for (const motion of document.getAnimations()) motion.cancel();
  const options = {preload: false, resultTypes: ["violations"], runOnly: rules ?? undefined};
  const {violations} = await axe.run({exclude}, options);
  return violations.flatMap(({id, nodes}) => nodes
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({target, failureSummary}) => `${theme}: ${id} at ${target}: ${failureSummary}`));
}"""
PROSE = """() => {
  const page = document.documentElement.cloneNode(true);
  const code = "script, style, code, pre, samp, kbd, textarea, .font-monospace, .log-text, [translate=no]";
  for (const part of page.querySelectorAll(code)) part.remove();
  const texts = [], walker = document.createTreeWalker(page, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) texts.push(walker.currentNode.data);
  for (const name of ["aria-label", "title", "alt", "data-confirm"]) {
    for (const each of page.querySelectorAll(`[${name}]`)) texts.push(each.getAttribute(name));
  }
  // A placeholder of one word is a sample value.
  for (const each of page.querySelectorAll("[placeholder*=' ']")) texts.push(each.placeholder);
  return texts;
}"""
OVERFLOW = """async () => {
  for (const _frame of [1, 2, 3]) await new Promise(requestAnimationFrame); // Charts follow their box later.
  const {scrollWidth} = document.documentElement;
  const reaches = (part) => Math.abs(part.getBoundingClientRect().right - scrollWidth) < 2;
  const widest = [...document.body.querySelectorAll("*")].findLast(reaches);
  return [scrollWidth - innerWidth, widest?.outerHTML.slice(0, 200)];
}"""
# Letters that touch a digit, a hyphen, a slash or an inner dot are part of a name or an address.
WORD = re.compile(r"(?<![\w./:-])[A-Za-z]{2,}(?![\w/-]|[.:]\S)", re.ASCII)


def words_that_translators_kept():
    entries = [entry for catalog in CATALOGS for entry in polib.pofile(str(catalog))]
    texts = (entry.msgstr or entry.msgstr_plural.get(0, "") for entry in entries)
    return {word for text in texts for word in WORD.findall(PLACEHOLDER.sub(" ", text))}


def serious_violations(page, exclude):
    """`evaluate` goes through the debugger, so the page's content policy stays on."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    runs = (["light", None, exclude], ["dark", ["color-contrast", "link-in-text-block"], exclude])
    return [violation for run in runs for violation in page.evaluate(RUN_AXE, run)]


def english(page, names):
    return [
        f"English: {sorted(words)} in {text.strip()!r}"
        for text in page.evaluate(PROSE)
        if (words := set(WORD.findall(text)) - names)
    ]


def sideways_overflow(page):
    wide = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 800})
    excess, widest = page.evaluate(OVERFLOW)
    page.set_viewport_size(wide)
    return [f"{excess} px too wide for a phone, at {widest}"] if excess > 0 else []
