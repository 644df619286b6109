// One curve on a canvas. Zooming in fetches the points that the overview leaves out.

import uPlot from "../../vendor/uplot/uPlot.esm.js";

const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const TONES = 6;
const AXES = { step: gettext("Step"), epoch: gettext("Epoch"), "": gettext("Report") };
const PLAIN = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export function format(value) {
  if (typeof value !== "number") return value ?? "–";
  const size = Math.abs(value);
  return size && (size < 1e-3 || size >= 1e7) ? Number(value.toPrecision(3)).toExponential() : PLAIN.format(value);
}

/** A CSS colour for the line with this number. Past the theme's own, hues follow the golden angle. */
export function tone(index) {
  if (index < TONES) return `var(--series-${index + 1})`;
  const hue = Math.round((index * 137.5) % 360);
  return `light-dark(oklch(${0.5 + (index % 3) * 0.08} 0.15 ${hue}), oklch(${0.66 + (index % 3) * 0.08} 0.14 ${hue}))`;
}

/** An exponential moving average, corrected for its start as TensorBoard's is. */
function smoothed(values, weight) {
  let [sum, total] = [0, 0];
  return values.map((value) => {
    [sum, total] = [sum * weight + value, total * weight + 1];
    return sum / total;
  });
}

function markNearest(plot, nearest) {
  plot.root.querySelectorAll(".u-series").forEach((row, index) => row.classList.toggle("is-nearest", index === nearest));
}

export class Chart {
  range = null; // Of x, while zoomed in.
  logScale = false;
  smoothing = 0;
  #overview;
  #detail = null;
  #plot;
  #shape;
  #loading = false;

  /** `source` has colour(css), labelOf(series, all) and fetch(query). It may have toneOf(series), to fix a line's colour. */
  constructor(holder, source, { height, onDraw }) {
    Object.assign(this, { holder, source, height, onDraw });
  }

  get shown() {
    return this.#detail ?? this.#overview;
  }

  show(curve) {
    if (curve.axis !== this.#overview?.axis) this.range = this.#detail = null;
    const isNew = curve !== this.#overview;
    this.#overview = curve;
    this.draw();
    if (isNew) this.#loadDetail();
  }

  zoom(range) {
    [this.range, this.#detail] = [range, null];
    this.draw();
    this.#loadDetail();
  }

  destroy() {
    this.#plot?.destroy();
    this.range = this.#overview = this.#detail = null;
  }

  draw() {
    const curve = this.shown;
    if (!curve) return;
    const labels = curve.series.map((each) => this.source.labelOf(each, curve.series));
    const tones = curve.series.map((each, index) => this.source.toneOf?.(each) ?? tone(index));
    const shape = JSON.stringify([curve.axis, labels, tones, this.source.colour("var(--line)"), this.logScale, this.smoothing > 0]);
    if (shape !== this.#shape) {
      this.#plot?.destroy();
      [this.#shape, this.#plot] = [shape, this.#makePlot(curve.axis, labels, tones)];
    }
    const drawable = (values) => (this.logScale ? values.map((value) => (value > 0 ? value : null)) : values);
    const lines = curve.series.map(({ x, y }) => [x, drawable(y)]);
    if (this.smoothing) lines.push(...curve.series.map(({ x, y }) => [x, drawable(smoothed(y, this.smoothing))]));
    this.#plot.setData(uPlot.join(lines));
    const size = { width: this.holder.clientWidth, height: this.height() };
    if (this.#plot.width !== size.width || this.#plot.height !== size.height) this.#plot.setSize(size);
    this.onDraw(this);
  }

  async #loadDetail() {
    if (this.#loading) return;
    this.#loading = true;
    let done = [];
    while (this.range && (done[0] !== this.range || done[1] !== this.#overview)) {
      const asked = [this.range, this.#overview];
      const [start, stop] = this.range;
      const reply = await this.source.fetch({ name: this.#overview.name, start, stop });
      const detail = reply.curves?.find(({ axis }) => axis === asked[1].axis);
      if (detail && asked[0] === this.range) {
        this.#detail = detail;
        this.draw();
      }
      if (!reply.behind) done = asked;
    }
    this.#loading = false;
  }

  #xRange(low, high) {
    const [start, stop] = [this.range?.[0] ?? low, this.range?.[1] ?? high];
    return start !== null && start === stop ? [start - 1, stop + 1] : [start, stop];
  }

  #select(plot) {
    const { left, width } = plot.select;
    if (!width) return;
    const range = [left, left + width].map((position) => Number(plot.posToVal(position, "x").toPrecision(12)));
    plot.setSelect({ width: 0, height: 0 }, false);
    this.zoom(this.shown.axis === "epoch" ? range : [Math.floor(range[0]), Math.ceil(range[1])]);
  }

  #makePlot(axis, labels, tones) {
    const { colour } = this.source;
    const scale = { stroke: colour("var(--muted)"), grid: { stroke: colour("var(--line)"), width: 1 }, ticks: { show: false }, font: "11px system-ui" };
    const line = (label, index, more) => ({ label, stroke: colour(tones[index]), width: 1.5, spanGaps: true, value: (_, value) => format(value), ...more });
    const smooth = this.smoothing ? labels.map((label) => interpolate(gettext("%s, smoothed"), [label])) : [];
    const options = {
      width: this.holder.clientWidth,
      height: this.height(),
      scales: { x: { time: false, range: (_, low, high) => this.#xRange(low, high) }, y: { distr: this.logScale ? 3 : 1 } },
      cursor: { drag: { setScale: false }, focus: { prox: this.source.toneOf ? 40 : -1 }, bind: { dblclick: () => () => this.zoom(null) } },
      hooks: { setSelect: [(plot) => this.#select(plot)], setSeries: [markNearest] },
      axes: [
        { ...scale, size: 24, space: 64, ...(axis === "epoch" ? {} : { incrs: WHOLE_STEPS }) },
        { ...scale, size: 52, space: 24, values: (_, ticks) => ticks.map((tick) => (tick === null ? "" : format(tick))) },
      ],
      series: [
        { label: AXES[axis], value: (_, value) => value?.toLocaleString("en") ?? "–" },
        ...labels.map((label, index) => line(label, index, { alpha: this.smoothing ? 0.25 : 1 })),
        ...smooth.map((label, index) => line(label, index, { width: 2 })),
      ],
    };
    return new uPlot(options, [], this.holder);
  }
}
