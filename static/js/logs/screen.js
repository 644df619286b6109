// A window onto the log. It holds a bounded stretch of lines, so a million cost no more than a thousand.

import { element, rankLabel } from "./dom.js";
import { toRanges, toRows } from "./rows.js";
import { toNodes } from "./terminal.js";

const MAX_ROWS = 1200;
const MAX_LINES = 30_000;
const MAX_CHARACTERS = 4_000_000;
const OWN_PREFIX = /^\[trainshed\] /;
const CLOCK = new Intl.DateTimeFormat(document.documentElement.lang, {
  month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", second: "2-digit",
  fractionalSecondDigits: 3, hourCycle: "h23",
});
const TAGS = { trainshed: "Trainshed", fetch: gettext("Code fetch") };
// The store has them in English.
const NOTES = [
  gettext_noop("Lines may be missing here: the cluster dropped them unread, or the disk was full."),
  gettext_noop("Lines may be missing here: the log's files were damaged or removed."),
  gettext_noop("Lines are missing here: the log passed its size cap, which keeps the head and the tail."),
  gettext_noop("Lines are missing here: they were dropped because the console's disk was nearly full."),
];

/** Trainshed's own lines lose their prefix, and its notes are translated. */
function textOf({ line, text }) {
  if (line.source === "program") return text;
  const words = text.replace(OWN_PREFIX, "");
  return NOTES.includes(words.trim()) ? gettext(words.trim()) : words;
}

/** How many of the lines, from the first, a window has room for. */
function room(lines) {
  let [count, characters] = [0, 0];
  while (count < Math.min(lines.length, MAX_LINES) && characters < MAX_CHARACTERS) {
    characters += lines[count++].text.length;
  }
  return count;
}

export class Screen {
  lines = [];
  rows = [];
  start = 0; // Cursors: the window holds every line between them that passes the filter.
  stop = 0;
  fold = true;
  following = false;
  target = null; // The number of the line to point out.
  #nodes = new Map();
  #unfolded = new Set();

  /** `linkTo` makes the address of a view from the settings that differ from the present one. */
  constructor(scroller, list, linkTo) {
    Object.assign(this, { scroller, list, linkTo });
    list.addEventListener("click", ({ target }) => {
      if (!target.matches("button.log-rank")) return;
      this.#unfolded.add(Number(target.parentElement.dataset.number));
      this.draw();
    });
  }

  get toTop() {
    return this.scroller.scrollTop;
  }

  get toBottom() {
    return this.scroller.scrollHeight - this.scroller.clientHeight - this.scroller.scrollTop;
  }

  replace({ lines, start, stop }) {
    Object.assign(this, { lines, start, stop });
    this.#nodes.clear();
    this.#unfolded.clear();
    this.list.replaceChildren();
    this.draw();
  }

  append({ lines, stop }) {
    this.lines = this.lines.concat(lines);
    this.stop = stop;
    const firstRow = toRows(this.lines, this.fold).at(-MAX_ROWS);
    const excess = Math.max(this.lines.length - room(this.lines.toReversed()), this.lines.indexOf(firstRow?.line));
    if (excess > 0) this.start = this.lines.splice(0, excess).at(-1).number + 1;
    this.draw();
  }

  prepend({ lines, start }) {
    this.lines = lines.concat(this.lines);
    this.start = start;
    const rowTooMany = toRows(this.lines, this.fold)[MAX_ROWS];
    const kept = Math.min(room(this.lines), rowTooMany ? this.lines.indexOf(rowTooMany.line) : Infinity);
    if (kept < this.lines.length) this.stop = this.lines.splice(kept)[0].number;
    this.draw();
  }

  /** Whether another page would push lines out, though they may all be folded into a few rows. */
  get isFull() {
    return this.lines.length > MAX_LINES * 0.9;
  }

  /** Brings the page in line with `lines`, and keeps the row at the top of the view where it is. */
  draw(restyle) {
    const anchor = this.following ? null : this.#topRow();
    restyle?.();
    this.rows = toRows(this.lines, this.fold).flatMap((row) =>
      this.#unfolded.has(row.line.number) ? toRows(row.lines, false) : row,
    );
    const nodes = new Map(this.rows.map((row) => [row.line.number, this.#nodeFor(row)]));
    for (const [number, node] of this.#nodes) if (nodes.get(number) !== node) node.remove();
    let next = this.list.firstElementChild;
    for (const node of nodes.values()) {
      if (node === next) next = next.nextElementSibling;
      else this.list.insertBefore(node, next);
    }
    this.#nodes = nodes;
    this.onDraw?.();
    if (this.following) this.scroller.scrollTop = this.scroller.scrollHeight;
    else if (anchor) this.#scrollTo(anchor.number, anchor.distance);
  }

  pointOut(number) {
    this.target = number;
    this.draw();
    this.#scrollTo(number, this.scroller.clientHeight / 3);
  }

  #topRow() {
    const node = [...this.#nodes.values()].find((each) => each.offsetTop >= this.toTop);
    return node && { number: Number(node.dataset.number), distance: node.offsetTop - this.toTop };
  }

  #scrollTo(number, distance) {
    const row = this.rows.find(({ lines }) => lines.some((line) => line.number === number));
    const top = row && this.#nodes.get(row.line.number).offsetTop - distance;
    if (row && Math.abs(top - this.toTop) >= 1) this.scroller.scrollTop = top;
  }

  #nodeFor(row) {
    const { line, lines, ranks } = row;
    let node = this.#nodes.get(line.number);
    if (node?.lineCount !== lines.length) {
      node = Object.assign(element("div", "log-row"), { lineCount: lines.length });
      Object.assign(node.dataset, { number: line.number, source: line.source });
      const link = element("a", "log-number", line.number + 1);
      Object.assign(link, { href: this.linkTo({ line: line.number + 1 }), tabIndex: -1 });
      node.append(link, element("time", "log-time", CLOCK.format(line.time)), this.#rankNode(line, ranks));
      if (line.source in TAGS) node.append(element("span", "log-tag", TAGS[line.source]));
      node.append(element("span", "log-text", ...toNodes(textOf(row))));
    }
    node.classList.toggle("is-target", lines.some(({ number }) => number === this.target));
    return node;
  }

  #rankNode({ rank, source }, ranks) {
    if (source === "cut") return element("span", "log-rank");
    if (ranks.length > 1) {
      const title = interpolate(gettext("Ranks %s. Click to unfold."), [toRanges(ranks)]);
      return Object.assign(element("button", "log-rank", `×${ranks.length}`), { title, tabIndex: -1 });
    }
    const link = element("a", "log-rank", `[${rank}]`);
    link.dataset.tone = rank % 6;
    return Object.assign(link, { href: this.linkTo({ rank }), title: rankLabel(rank), tabIndex: -1 });
  }
}
