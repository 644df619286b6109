// Searches the whole log on the server. Enter steps through the matches.

import { connect } from "../live.js";
import { element, getJson, press, pressed } from "./dom.js";
import { toPlain } from "./terminal.js";

const LEAD_IN = 40;
const PAGE = 100;
const TURN_SECONDS = 0.1; // A long search shows what it has found so often.
const SHOWN = 400;
const MAX_UNASKED = 5000; // Past so many matches, new ones are added only on request.

function excerpt(line, phrase) {
  const text = toPlain(line);
  const at = text.toLowerCase().indexOf(phrase.toLowerCase());
  if (at < 0) return [text.slice(0, SHOWN)];
  const before = at > 2 * LEAD_IN ? `…${text.slice(at - LEAD_IN, at)}` : text.slice(0, at);
  const end = at + phrase.length;
  return [before, element("mark", "", text.slice(at, end)), text.slice(end, end + SHOWN)];
}

/** Returns a function that starts the search over, for when the filter changes. */
export function setUpSearch(parts, feed, linkTo) {
  const { search: form, matches, "match-list": list, "match-count": count, "more-matches": more } = parts;
  let query = null;
  let pending = Promise.resolve();
  let growth = null;
  let refreshWaits = false;
  let onFound = null;

  /** One request at a time, since each goes on where the last one ended. */
  const inTurn = (work) => (pending = pending.then(work));

  async function load(asked, quietly, limit = PAGE) {
    if (asked !== query) return;
    if (!quietly) [count.textContent, more.hidden] = [gettext("Searching…"), true];
    const found = await getJson(`${feed.api}search/`, { ...asked, limit, seconds: TURN_SECONDS }).catch((error) => error);
    if (asked !== query) return;
    if (found instanceof Error) {
      if (!quietly) [count.textContent, query] = [found.message, null];
      return;
    }
    for (const line of found.lines) {
      const row = element("a", "log-row", element("span", "log-number", line.number + 1));
      row.append(element("span", "log-rank", `[${line.rank}]`), element("span", "log-text", ...excerpt(line.text, asked.q)));
      list.append(Object.assign(row, { href: linkTo({ line: line.number + 1 }) }));
    }
    const total = list.childElementCount;
    query.after = found.next ?? found.end;
    if (found.next !== null && found.lines.length < limit) {
      if (!quietly) onFound?.();
      return load(asked, quietly, limit - found.lines.length);
    }
    more.hidden = found.next === null && total < MAX_UNASKED;
    const wording = more.hidden ? ngettext("%s matching line", "%s matching lines", total) : gettext("The first %s matching lines");
    const text = interpolate(wording, [total]);
    if (count.textContent !== text) count.textContent = text;
  }

  function findMore(asked = query) {
    return inTurn(() => load(asked, false));
  }

  function refresh() {
    if (refreshWaits) return;
    refreshWaits = true;
    inTurn(async () => {
      refreshWaits = false;
      if (query && more.hidden) await load(query, true);
    });
  }

  async function start() {
    list.replaceChildren();
    matches.hidden = !form.q.value;
    query = form.q.value ? { ...feed.filter, q: form.q.value, match_case: pressed(parts["match-case"]) } : null;
    growth?.close();
    growth = query && connect(form.dataset.socket, { onOpen: refresh, onMessage: refresh });
    if (query) await findMore();
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (query?.q !== form.q.value || !list.childElementCount) {
      await new Promise((go) => {
        onFound = () => list.childElementCount && go();
        start().then(go);
      });
    }
    const current = list.querySelector(".is-target");
    if (current && !current.nextElementSibling && !more.hidden) await findMore();
    (current?.nextElementSibling ?? list.firstElementChild)?.click();
  });
  list.addEventListener("click", ({ target }) => {
    const row = target.closest(".log-row");
    list.querySelector(".is-target")?.classList.remove("is-target");
    row?.classList.add("is-target");
    row?.scrollIntoView({ block: "nearest" });
  });
  form.q.addEventListener("input", () => form.q.value || start());
  parts["match-case"].addEventListener("click", ({ currentTarget }) => {
    press(currentTarget);
    start();
  });
  more.addEventListener("click", () => findMore());
  return start;
}
