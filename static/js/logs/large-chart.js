// The dialog that shows one curve large, with a log scale, smoothing and a range.

import { Chart } from "./chart.js";

const NOTES = {
  estimated: gettext("Steps after the first epoch are estimated: the log does not give an epoch's length."),
  averaged: gettext("Some points are means: an earlier release stored them, and their lines are gone."),
  thinned: gettext("Only the lowest and highest point of each stretch is shown. Zoom in for the rest, unless the log has lost their lines."),
};
const EVENT_NOTES = {
  ...NOTES,
  thinned: gettext("Only the lowest and highest point of each stretch is kept. The event files have the rest."),
};

/** What a reader must know of a curve's x axis. */
export function axisNote({ axis, notes, source }) {
  if (notes.includes("incomplete")) return gettext("The event files could not be read to their end, so the last points may be missing.");
  if (!axis && source === "events") return gettext("The event files give no usable step, so x counts the reports.");
  if (!axis) return gettext("The log gives no usable step, so x counts the reports.");
  return notes.includes("estimated") ? NOTES.estimated : "";
}

export function setUpLargeChart(parts, source, keyOf) {
  const { large: dialog, range: form } = parts;
  let chart = null;
  let key = null;

  function describe({ shown, range, logScale }) {
    const leavesOut = logScale && shown.series.some(({ y }) => y.some((value) => value <= 0));
    parts.notes.textContent = [
      axisNote(shown),
      ...shown.notes.filter((note) => note !== "estimated").map((note) => (shown.source === "events" ? EVENT_NOTES : NOTES)[note]),
      leavesOut ? gettext("A log scale leaves out values of zero and below.") : "",
      gettext("Drag to zoom in, and double-click to zoom out."),
    ].join(" ");
    if (!form.contains(document.activeElement)) [form.start.value, form.stop.value] = range ?? [null, null];
  }

  function applyOptions() {
    Object.assign(chart, { logScale: parts["log-scale"].checked, smoothing: parts.smoothing.valueAsNumber });
    chart.draw();
  }

  parts["log-scale"].addEventListener("change", applyOptions);
  parts.smoothing.addEventListener("input", applyOptions);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => chart.zoom(null));
  form.addEventListener("change", () => {
    const [start, stop] = [form.start, form.stop].map(({ value }) => (value === "" ? null : Number(value)));
    if (start === null && stop === null) chart.zoom(null);
    else if (start === null || stop === null || start <= stop) chart.zoom([start, stop]);
  });
  parts.canvas.addEventListener("pointerdown", () => document.activeElement.blur());
  addEventListener("resize", () => dialog.open && chart.draw());

  return {
    open(curve) {
      chart?.destroy();
      chart = new Chart(parts.canvas, source, { height: () => Math.max(Math.round(innerHeight * 0.55), 180), onDraw: describe });
      [key, parts.title.textContent] = [keyOf(curve), curve.name];
      dialog.showModal();
      applyOptions();
      chart.show(curve);
    },
    update(curves) {
      const curve = curves.get(key);
      if (dialog.open && curve) chart.show(curve);
    },
  };
}
