// The log viewer's controls. The address holds the view: #log&attempt=2&rank=0-3&line=120.

import { getJson, partsOf, press, pressed, toQuery } from "./dom.js";
import { Feed } from "./feed.js";
import { Screen } from "./screen.js";
import { setUpSearch } from "./search.js";

const FILTERS = ["attempt", "rank", "role", "pool", "sources"];
const ALL_SOURCES = "program,trainshed,fetch";

const root = document.getElementById("log");
const parts = partsOf(root);
const fields = parts.filters.elements;
let summary = null;
// With no attempt chosen, the view moves on to each new one.
let chosen = root.dataset.attempt ? { attempt: root.dataset.attempt } : {};

const filter = () => ({ ...chosen, attempt: chosen.attempt || summary.attempts });
const linkTo = (changes) => `#log&${toQuery({ ...(changes.line ? filter() : chosen), ...changes })}`;

const screen = new Screen(parts.screen, parts.rows, linkTo);
const feed = new Feed(screen, root.dataset, {
  onChange: showState,
  onProblem: (message) => Object.assign(parts.problem, { textContent: message, hidden: !message }),
});
const searchAgain = setUpSearch(parts, feed, linkTo);

function whyEmpty() {
  if (summary.expired) return gettext("The log was removed at the end of its retention period.");
  if (feed.end) return gettext("No line passes these filters.");
  const over = summary.finished || feed.filter.attempt < summary.attempts;
  return over ? gettext("Nothing was printed.") : gettext("Lines will appear here as they are printed.");
}

function showState() {
  if (!summary) return;
  parts.earlier.hidden = screen.start === 0;
  parts.later.hidden = screen.following || (screen.stop >= feed.end && summary.finished);
  parts.empty.hidden = !feed.loaded || screen.lines.length > 0;
  if (!parts.empty.hidden) parts.empty.textContent = whyEmpty();
  const liveLabel = screen.following ? gettext("Pause") : gettext("Follow");
  parts.follow.textContent = summary.finished ? gettext("Last line") : liveLabel;
  root.style.setProperty("--number-digits", Math.max(String(feed.end).length, 3));
}

function show(line = null) {
  const changed = String(toQuery(feed.filter ?? {})) !== String(toQuery(filter()));
  const number = line && line - 1;
  if (!changed && line && screen.lines.some((each) => each.number === number)) {
    feed.pause();
    screen.pointOut(number);
  } else {
    feed.show(filter(), number);
  }
  for (const name of FILTERS) fields[name].value = filter()[name] ?? "";
  fields.rank.hidden &&= !chosen.rank;
  if (changed) searchAgain();
}

function showAddress() {
  if (!location.hash.startsWith("#log&")) return false;
  const given = new URLSearchParams(location.hash);
  chosen = Object.fromEntries(FILTERS.map((name) => [name, given.get(name)]));
  show(Number.parseInt(given.get("line"), 10) || null);
  root.scrollIntoView({ block: "nearest" });
  return true;
}

function offer(select, options, everything) {
  const all = [...(everything ? [["", everything]] : []), ...options];
  select.hidden = options.length < 2;
  if (select.length === all.length) return;
  const { value } = select;
  select.replaceChildren(...all.map(([optionValue, label]) => new Option(label, optionValue)));
  select.value = value;
}

async function refreshSummary() {
  const latest = await getJson(`${root.dataset.api}summary/`).catch(() => null);
  if (!latest) return;
  const before = summary;
  summary = latest;
  const attempts = Array.from({ length: summary.attempts }, (_, index) => index + 1);
  offer(fields.attempt, attempts.map((number) => [number, interpolate(gettext("Attempt %s"), [number])]));
  offer(fields.role, summary.roles.map((role) => [role, role]), gettext("All roles"));
  offer(fields.pool, summary.pools.map((pool) => [pool, pool]), gettext("All pools"));
  parts["copy-problem"].hidden = !summary.copy_problem;
  parts["copy-problem"].lastElementChild.textContent = summary.copy_problem;
  fields.rank.hidden = summary.instances < 2;
  root.querySelector("[data-option=fold]").hidden = summary.instances < 2;
  root.classList.toggle("is-over", summary.finished);
  root.classList.toggle("has-ranks", summary.instances > 1);
  root.style.setProperty("--rank-digits", String(summary.instances).length);
  if (!before) showAddress() || show();
  else if (summary.attempts > before.attempts && !chosen.attempt) {
    if (screen.following) show();
    else chosen.attempt = before.attempts; // Somebody is reading it.
  }
  showState();
}

function applyOption(button) {
  root.classList.toggle(`has-${button.dataset.option}`, pressed(button));
  screen.fold = root.matches(".has-fold");
}

for (const button of root.querySelectorAll("[data-option]")) {
  const key = `log-${button.dataset.option}`;
  press(button, JSON.parse(localStorage.getItem(key)) ?? pressed(button));
  applyOption(button);
  button.addEventListener("click", () => {
    localStorage.setItem(key, press(button));
    screen.draw(() => applyOption(button));
  });
}

parts.filters.addEventListener("submit", (event) => event.preventDefault());
parts.filters.addEventListener("change", () => {
  chosen = Object.fromEntries(FILTERS.map((name) => [name, fields[name].value.trim()]));
  if (Number(chosen.attempt) === summary.attempts) delete chosen.attempt;
  history.replaceState(null, "", linkTo({}));
  show();
});
parts.follow.addEventListener("click", () => (screen.following && !summary.finished ? feed.pause() : feed.show()));
parts.download.addEventListener("click", () => {
  const style = { prefix: summary.instances > 1, timestamps: root.matches(".has-times") };
  parts.download.search = toQuery({ ...filter(), sources: chosen.sources || ALL_SOURCES, download: true, ...style });
});
parts.first.addEventListener("click", () => feed.show(feed.filter, 0));
parts.earlier.addEventListener("click", () => feed.turnPage(true));
parts.later.addEventListener("click", () => feed.turnPage(false));
parts.enlarge.addEventListener("click", () => root.classList.toggle("is-large", press(parts.enlarge)));
parts.screen.addEventListener("keydown", (event) => {
  if (event.key !== "Home" && event.key !== "End") return;
  event.preventDefault();
  feed.show(feed.filter, event.key === "Home" ? 0 : null);
});
root.addEventListener("keydown", ({ key }) => key === "Escape" && pressed(parts.enlarge) && parts.enlarge.click());
// Lines that move cannot be selected.
document.addEventListener("selectionchange", () => {
  const selection = getSelection();
  if (!selection.isCollapsed && parts.rows.contains(selection.anchorNode)) feed.pause();
});

addEventListener("hashchange", () => summary && showAddress());
document.addEventListener("click", ({ target }) => {
  if (summary && target.closest("a")?.getAttribute("href") === location.hash) showAddress();
});
let summaryTimer; // The job's state, at the top of the page, is fetched first.
parts.job.addEventListener("changed", () => {
  clearTimeout(summaryTimer);
  summaryTimer = setTimeout(refreshSummary, 250);
});
refreshSummary();
