// Plots the figures that the server picks out of the log.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { connect } from "../live.js";
import { element, getJson, partsOf, rankLabel } from "./dom.js";

const HEIGHT = 150;
const WHOLE_STEPS = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const TONES = 6;
const AXES = { step: gettext("Step"), epoch: gettext("Epoch"), "": gettext("Report") };
const PLAIN = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

const root = document.getElementById("curves");
const parts = partsOf(root);
const charts = new Map();
let latest = [];

function format(value) {
  if (typeof value !== "number") return value ?? "–";
  const size = Math.abs(value);
  return size && (size < 1e-3 || size >= 1e7) ? Number(value.toPrecision(3)).toExponential() : PLAIN.format(value);
}

// A canvas cannot use CSS variables, so an element resolves them.
function colour(value) {
  parts.swatch.style.color = value;
  return getComputedStyle(parts.swatch).color;
}

function labelOf({ attempt, rank }, all) {
  const label = rankLabel(rank);
  const several = all.some((other) => other.attempt !== attempt);
  return several ? `${interpolate(gettext("Attempt %s"), [attempt])} · ${label}` : label;
}

function makePlot(figure, { axis, series }) {
  const line = { stroke: colour("var(--line)"), width: 1 };
  const scale = { stroke: colour("var(--muted)"), grid: line, ticks: { show: false }, font: "11px system-ui" };
  const options = {
    width: figure.clientWidth,
    height: HEIGHT,
    scales: { x: { time: false } },
    axes: [{ ...scale, size: 24, ...(axis === "epoch" ? {} : { incrs: WHOLE_STEPS }) }, { ...scale, size: 52, space: 24, values: (_, ticks) => ticks.map(format) }],
    series: [
      { label: AXES[axis], value: (_, value) => (value?.toLocaleString("en") ?? "–") },
      ...series.map((each, index) => ({
        label: labelOf(each, series),
        stroke: colour(`var(--series-${(index % TONES) + 1})`),
        width: 1.5,
        spanGaps: true,
        value: (_, value) => format(value),
      })),
    ],
  };
  return new uPlot(options, [], figure);
}

function draw() {
  for (const [name, chart] of charts) {
    if (latest.some((curve) => curve.name === name)) continue;
    chart.plot.destroy();
    chart.figure.remove();
    charts.delete(name);
  }
  for (const curve of latest) {
    if (!charts.has(curve.name)) {
      const value = element("strong", "");
      charts.set(curve.name, { value, figure: element("figure", "curve", element("figcaption", "", curve.name, value)) });
    }
  }
  const figures = latest.map(({ name }) => charts.get(name).figure);
  if (figures.some((figure, index) => parts.grid.children[index] !== figure)) parts.grid.replaceChildren(...figures);
  for (const curve of latest) {
    const chart = charts.get(curve.name);
    const shape = JSON.stringify([curve.axis, curve.series.map((each) => labelOf(each, curve.series)), colour("var(--line)")]);
    if (chart.shape !== shape) {
      chart.plot?.destroy();
      Object.assign(chart, { shape, plot: makePlot(chart.figure, curve) });
    }
    const { plot } = chart;
    const zoomed = plot.data[0]?.length > 1 && (plot.scales.x.min > plot.data[0][0] || plot.scales.x.max < plot.data[0].at(-1));
    plot.setData(uPlot.join(curve.series.map(({ x, y }) => [x, y])), !zoomed);
    if (plot.width !== chart.figure.clientWidth) plot.setSize({ width: chart.figure.clientWidth, height: HEIGHT });
    chart.value.textContent = format(curve.last);
  }
  parts.hint.hidden = latest.length > 0;
}

let loading = false;
let stale = false;

async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  while (stale && !document.hidden) {
    stale = false;
    const reply = await getJson(root.dataset.api, { keys: parts.keys.value }).catch((error) => error);
    Object.assign(parts.problem, { textContent: reply.message, hidden: !reply.refused });
    latest = reply.curves ?? latest;
    stale ||= reply.behind;
    draw();
  }
  loading = false;
}

parts.keys.form.addEventListener("submit", (event) => event.preventDefault());
parts.keys.addEventListener("change", refresh);
document.addEventListener("themechange", draw);
document.addEventListener("visibilitychange", () => stale && refresh());
new ResizeObserver(() => requestAnimationFrame(draw)).observe(root);
connect(root.dataset.socket, { onOpen: refresh, onMessage: refresh });
