// From stored lines to the rows on screen: a progress bar's frames share a row, and so do ranks that say the same.

const FOLD_WITHIN_MS = 60_000;
const BAR_CHARACTERS = 4000;
// A bar that so many rows have passed goes on in a new row, where it can be seen.
const BAR_LEFT_BEHIND = 40;
const ERASE_LINE = "\x1b[2K";
const ERASE_LINE_ABOVE = `\x1b[1A${ERASE_LINE}`;
// PyTorch starts the lines of a traceback with the process's rank.
const TORCH_PREFIX = /^\[rank\d+\]:/;

function lastFrames(text) {
  const cut = text.lastIndexOf("\r", text.length - BAR_CHARACTERS);
  return text.length > BAR_CHARACTERS && cut > 0 ? text.slice(cut) : text;
}

/** Rows of {line, lines, text, ranks}, where `line` is the first of its `lines`. */
export function toRows(lines, fold) {
  const rows = [];
  const latest = new Map(); // By rank and source: the row of its last line.
  const byText = new Map();

  // The first row that says the same, after this rank's last: folding never reorders a rank's own lines.
  function twinOf(line, twins, after) {
    let twin;
    for (let at = twins.length - 1; at >= 0 && twins[at].index > after; at--) {
      if (Math.abs(twins[at].line.time - line.time) < FOLD_WITHIN_MS) twin = twins[at];
    }
    return twin;
  }

  function add(line, text = line.text) {
    rows.push({ index: rows.length, line, lines: [], ranks: [line.rank], text });
    return rows.at(-1);
  }

  for (const line of lines) {
    const finished = line.text.endsWith("\n");
    const speaker = line.rank + line.source;
    let row = latest.get(speaker);
    // Rich erases a display of several lines from the last one up, and then draws it again.
    // If the cursor stands on an empty line, something else was printed meanwhile, and must stay in view.
    const erased = [];
    const isIntact = row?.isBar || !line.text.startsWith("\r");
    for (let count = line.text.split(ERASE_LINE_ABOVE).length - 1; count > 0 && row && isIntact; count--) {
      if (row.isBar && !erased.length) count++; // It is the line that the cursor is on.
      if (row.ranks.length > 1) break;
      erased.unshift(row);
      row.isErased = true;
      row = row.above;
    }
    const above = row;
    if (row?.isBar && !erased.length) {
      const text = lastFrames(row.text + line.text);
      if (rows.length - row.index > BAR_LEFT_BEHIND + latest.size) row = add(line, text);
      row.text = text;
    } else if (fold && finished && !line.text.includes(ERASE_LINE)) {
      const key = line.source + line.text.replace(TORCH_PREFIX, "");
      if (!byText.has(key)) byText.set(key, []);
      row = twinOf(line, byText.get(key), row?.index ?? -1);
      if (row) row.ranks.push(line.rank);
      else byText.get(key).push((row = add(line)));
    } else {
      row = add(line);
    }
    if (row !== above) row.above ??= above;
    if (erased.length) row.lines = erased[0].lines; // Taken over, since it grows with every redraw.
    for (const each of erased.slice(1)) row.lines.push(...each.lines);
    row.lines.push(line);
    row.isBar = !finished && row.text.includes("\r");
    latest.set(speaker, row);
  }
  return rows.filter((row) => !row.isErased);
}

/** [0, 1, 2, 7] is "0-2,7". */
export function toRanges(ranks) {
  const ranges = [];
  for (const rank of ranks.toSorted((a, b) => a - b)) {
    if (ranges.at(-1)?.[1] === rank - 1) ranges.at(-1)[1] = rank;
    else ranges.push([rank, rank]);
  }
  return ranges.map(([low, high]) => (low === high ? low : `${low}-${high}`)).join(",");
}
