// Plots the figures that the server picks out of the log.

import { connect } from "../live.js";
import { Chart, format } from "./chart.js";
import { element, getJson, partsOf, rankLabel } from "./dom.js";
import { axisNote, setUpLargeChart } from "./large-chart.js";

const HEIGHT = 150;

const root = document.getElementById("curves");
const parts = partsOf(root);
const cards = new Map();
let latest = [];

function attemptLabel({ job, attempt }) {
  const label = interpolate(gettext("Attempt %s"), [attempt]);
  return job === root.dataset.job ? label : `${job} · ${label}`;
}

const source = {
  // A canvas cannot use CSS variables, so an element resolves them.
  colour(value) {
    parts.swatch.style.color = value;
    return getComputedStyle(parts.swatch).color;
  },
  labelOf(series, all) {
    const several = all.some(({ job, attempt }) => attempt !== series.attempt || job !== root.dataset.job);
    return several ? `${attemptLabel(series)} · ${rankLabel(series.rank)}` : rankLabel(series.rank);
  },
  fetch(query) {
    const chosen = JSON.parse(parts.attempt.value || "{}");
    return getJson(root.dataset.api, { keys: parts.keys.value, ...chosen, ...query }).catch((error) => error);
  },
};
const large = setUpLargeChart(parts, source);

function makeCard(name) {
  const [value, holder, note] = [element("strong", ""), element("div", ""), element("p", "curve-note")];
  const button = parts.enlarge.content.firstElementChild.cloneNode(true);
  button.title = button.ariaLabel = interpolate(gettext("Enlarge %s"), [name]);
  button.addEventListener("click", () => large.open(latest.find((curve) => curve.name === name)));
  const figure = element("figure", "curve", element("figcaption", "", name, value, button), holder, note);
  const onDraw = ({ shown }) => {
    const origin = shown.source === "events" ? interpolate(gettext("From the event files: %s"), [shown.tag]) : "";
    [value.textContent, note.textContent] = [format(shown.last), axisNote(shown) || origin];
  };
  return { figure, chart: new Chart(holder, source, { height: () => HEIGHT, onDraw }) };
}

function draw() {
  for (const [name, { figure, chart }] of cards) {
    if (latest.some((curve) => curve.name === name)) continue;
    chart.destroy();
    figure.remove();
    cards.delete(name);
  }
  for (const { name } of latest) if (!cards.has(name)) cards.set(name, makeCard(name));
  const figures = latest.map(({ name }) => cards.get(name).figure);
  if (figures.some((figure, index) => parts.grid.children[index] !== figure)) parts.grid.replaceChildren(...figures);
  for (const curve of latest) cards.get(curve.name).chart.show(curve);
  large.update(latest);
  parts.hint.hidden = latest.length > 0;
}

function offer(attempts) {
  const select = parts.attempt;
  select.hidden = attempts.length < 2;
  if (select.length === attempts.length + 1) return;
  const { value } = select;
  const options = attempts.map((each) => new Option(attemptLabel(each), JSON.stringify(each)));
  select.replaceChildren(new Option(gettext("Latest attempts"), ""), ...options);
  select.value = value;
}

let loading = false;
let stale = false;

async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  while (stale && !document.hidden) {
    stale = false;
    const reply = await source.fetch();
    Object.assign(parts.problem, { textContent: reply.message, hidden: !reply.refused });
    latest = reply.curves ?? latest;
    stale ||= reply.behind;
    if (reply.attempts) offer(reply.attempts);
    draw();
  }
  loading = false;
}

parts.keys.form.addEventListener("submit", (event) => event.preventDefault());
parts.keys.form.addEventListener("change", refresh);
document.addEventListener("themechange", draw);
document.addEventListener("visibilitychange", () => stale && refresh());
new ResizeObserver(() => requestAnimationFrame(draw)).observe(root);
connect(root.dataset.socket, { onOpen: refresh, onMessage: refresh });
