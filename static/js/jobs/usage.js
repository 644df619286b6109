// Draws what a job's instances use, against what they asked for.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { element, getJson, partsOf } from "../logs/dom.js";

const HEIGHT = 150;
const TONES = 6;
const FIRST_POLL_MS = 2000;
const POLL_MS = 10_000;
const NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const GIB = 2 ** 30;

const root = document.getElementById("usage");
const parts = partsOf(root);
const cards = new Map();
let latest = null;

function describe(name, unit) {
  const of = (text) => interpolate(text, [unit]);
  return {
    cpu: { title: gettext("CPU cores") },
    throttled: { title: gettext("Time throttled, %"), scale: 100, top: 100 },
    memory: { title: gettext("Memory, GiB"), scale: 1 / GIB },
    utilization: { title: of(gettext("%s use, %")), top: 100 },
    accelerator_memory: { title: of(gettext("%s memory, GiB")), scale: 1 / GIB },
    power: { title: of(gettext("%s power, W")) },
  }[name];
}

// A canvas cannot use CSS variables, so an element resolves them.
function colour(name) {
  parts.swatch.style.color = `var(--${name})`;
  return getComputedStyle(parts.swatch).color;
}

function timeLabel(seconds, step) {
  const more = step < 60 ? { second: "2-digit" } : step >= 6 * 3600 ? { month: "numeric", day: "numeric" } : {};
  return new Date(seconds * 1000).toLocaleString(document.documentElement.lang, { ...CLOCK, ...more });
}

function boundsOf({ requested, limit }) {
  const bounds = requested ? [[gettext("Requested"), requested]] : [];
  // The kernel rounds a limit.
  return limit && !(Math.abs(limit / requested - 1) < 0.01) ? [...bounds, [gettext("Limit"), limit]] : bounds;
}

function makePlot(holder, chart, top) {
  const axis = { stroke: colour("muted"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false }, font: "11px system-ui" };
  const value = (_, number) => (number == null ? "–" : NUMBER.format(number));
  const lines = chart.lines.map(({ label }, index) => {
    const isEdge = chart.spread && (index === 0 || index === 2);
    const tone = chart.spread ? Math.max(index - 2, 0) : index;
    return { label, value, stroke: colour(`series-${(tone % TONES) + 1}`), width: isEdge ? 0.5 : 1.5, points: { show: chart.lines[index].x.length === 1 } };
  });
  const bounds = boundsOf(chart).map(([label], index) => ({ label, value, stroke: colour("muted"), dash: index ? [2, 3] : [6, 4], points: { show: false } }));
  const options = {
    width: holder.clientWidth,
    height: HEIGHT,
    scales: { x: { range: (_, low, high) => [Math.min(low, high - 30), high] }, y: { range: (_, low, high) => [0, 1.05 * (top ?? (high || 1))] } },
    cursor: { drag: { x: false } },
    bands: chart.spread ? [{ series: [1, 3], fill: colour("series-1").replace(/^rgb\((.*)\)$/, "rgba($1, 0.15)") }] : [],
    axes: [
      { ...axis, size: 24, space: 80, values: (_, ticks, index, space, step) => ticks.map((tick) => timeLabel(tick, step)) },
      { ...axis, size: 44, space: 24, values: (_, ticks) => ticks.map((tick) => NUMBER.format(tick)) },
    ],
    series: [{ label: gettext("Time"), value: (_, seconds) => (seconds ? timeLabel(seconds, 1) : "–") }, ...lines, ...bounds],
  };
  return new uPlot(options, [], holder);
}

function drawChart(card, chart) {
  const { scale = 1, top } = describe(chart.name, latest.unit);
  const shape = JSON.stringify([chart.lines.map(({ label, x }) => [label, x.length === 1]), boundsOf(chart), colour("line"), card.holder.clientWidth]);
  if (shape !== card.shape) {
    card.plot?.destroy();
    Object.assign(card, { shape, plot: makePlot(card.holder, chart, top) });
  }
  const data = uPlot.join(chart.lines.map(({ x, y }) => [x, y.map((value) => (value === null ? null : value * scale))]));
  card.plot.setData([...data, ...boundsOf(chart).map(([, bound]) => data[0].map(() => bound * scale))]);
}

function draw() {
  if (!latest) return;
  const charts = latest.charts.filter(({ name, lines }) => name !== "throttled" || lines.some(({ y }) => y.some((share) => share >= 0.01)));
  for (const { name } of charts) {
    if (cards.has(name)) continue;
    const holder = element("div", "");
    cards.set(name, { holder, figure: element("figure", "usage-chart", element("figcaption", "", describe(name, latest.unit).title), holder) });
  }
  const figures = charts.map(({ name }) => cards.get(name).figure);
  if (figures.length !== parts.grid.children.length || figures.some((figure, index) => parts.grid.children[index] !== figure)) parts.grid.replaceChildren(...figures);
  for (const chart of charts) drawChart(cards.get(chart.name), chart);
}

function remark({ findings, suggested_sizes: sizes, charts, ended }) {
  const items = [...findings, ...sizes].map(({ kind, sentence }) => element("li", kind && kind !== "unknown" ? "is-warning" : "", sentence));
  if (items.map((item) => item.textContent).join("") !== parts.remarks.textContent) parts.remarks.replaceChildren(...items);
  parts.hint.hidden = charts.length > 0;
  parts.hint.textContent = ended ? gettext("Nothing was measured.") : gettext("CPU, memory and accelerator use appear a few seconds after the start.");
}

let timer;
let asked = 0;

async function refresh() {
  clearTimeout(timer);
  const turn = ++asked;
  const reply = document.hidden ? null : await getJson(root.dataset.api, { attempt: root.dataset.attempt }).catch(() => null);
  if (turn !== asked) return;
  if (reply) {
    remark((latest = reply));
    draw();
  }
  if (!latest?.ended) timer = setTimeout(refresh, latest?.charts.length ? POLL_MS : FIRST_POLL_MS);
}

// A change may be an end, or a new attempt.
parts.job.addEventListener("changed", () => {
  clearTimeout(timer);
  timer = setTimeout(refresh, latest ? 1000 : 0);
});
document.addEventListener("themechange", draw);
new ResizeObserver(() => requestAnimationFrame(draw)).observe(root);
refresh();
