// One line of output as a terminal would show it: colours, and carriage returns that write over it.

const TOKEN = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\0-\x08\n-\x1f\x7f]/g;
const EFFECTS = { 1: "bold", 2: "faint", 3: "italic", 4: "underline" };
const ENDS_EFFECTS = { 22: ["bold", "faint"], 23: ["italic"], 24: ["underline"] };
const PLAIN = {};
const MAX_COLUMN = 500;

const named = (index) => `var(--ansi-${index % 8})`;
// Mixed with the text's colour, so that none vanishes on a light or a dark page.
const exact = (red, green, blue) => `color-mix(in oklab, rgb(${red} ${green} ${blue}) 70%, var(--text))`;

function extendedColour(codes) {
  if (codes.shift() === 2) return exact(...codes.splice(0, 3));
  const index = codes.shift();
  if (index < 16) return named(index);
  if (index >= 232) return "var(--muted)";
  return exact(...[36, 6, 1].map((step) => (Math.floor((index - 16) / step) % 6) * 51));
}

function restyled(style, parameters) {
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  let next = { ...style };
  while (codes.length) {
    const code = codes.shift();
    const layer = (code >= 40 && code <= 49) || code >= 100 ? "back" : "front";
    if (code === 0) next = {};
    else if (code in EFFECTS) next[EFFECTS[code]] = true;
    else if (code in ENDS_EFFECTS) for (const effect of ENDS_EFFECTS[code]) delete next[effect];
    else if (code === 38 || code === 48) next[layer] = extendedColour(codes);
    else if (code === 39 || code === 49) delete next[layer];
    else if ((code >= 30 && code <= 47) || (code >= 90 && code <= 107)) next[layer] = named(code % 10);
  }
  return Object.keys(next).length ? next : PLAIN;
}

/** The line as a list of {text, style}. */
export function toSpans(line) {
  const text = line.replace(/\n$/, "");
  if (text.search(TOKEN) < 0) return [{ text, style: PLAIN }];
  const cells = [];
  let [column, style, done] = [0, PLAIN, 0];
  const print = (part) => {
    for (const character of part) cells[column++] = { character, style };
  };
  for (const { 0: token, 1: parameters, 2: command, index } of text.matchAll(TOKEN)) {
    print(text.slice(done, index));
    done = index + token.length;
    if (token === "\r") column = 0;
    else if (token === "\b") column = Math.max(column - 1, 0);
    else if (token === "\0") print("␀");
    else if (command === "m") style = restyled(style, parameters);
    else if (command === "K") cells.length = Number(parameters) ? 0 : Math.min(column, cells.length);
    else if (command === "G") column = Math.min(Math.max(Number(parameters) || 1, 1), MAX_COLUMN) - 1;
  }
  print(text.slice(done));

  const spans = [];
  for (const { character, style } of Array.from(cells, (cell) => cell ?? { character: " ", style: PLAIN })) {
    if (spans.at(-1)?.style === style) spans.at(-1).text += character;
    else spans.push({ text: character, style });
  }
  return spans;
}

export const toPlain = (line) => toSpans(line).reduce((text, span) => text + span.text, "");

/** Text nodes and styled spans. Log text never becomes markup. */
export function toNodes(line) {
  return toSpans(line).map(({ text, style }) => {
    if (style === PLAIN) return text;
    const span = document.createElement("span");
    span.textContent = text;
    span.className = Object.values(EFFECTS).filter((effect) => style[effect]).join(" ");
    if (style.front) span.style.color = style.front;
    if (style.back) span.style.background = `color-mix(in oklab, ${style.back} 22%, transparent)`;
    return span;
  });
}
