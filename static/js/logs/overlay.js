// Plots several jobs' curves over each other, each job in its own colour.

import { connect } from "../live.js";
import { tone } from "./chart.js";
import { setUpCurves } from "./curve-grid.js";
import { element, getJson, partsOf } from "./dom.js";

const POLL_MS = 5000;
const ENDED = ["succeeded", "failed", "stopped"];

const root = document.getElementById("curves");
const parts = partsOf(root);
const { api, job, sweep, jobs: jobsPath } = root.dataset;
const [tones, labels] = [new Map(), new Map()];
let mayHaveChanged = false;

const lines = {
  keyOf: ({ name, axis }) => `${name}\n${axis}`,
  labelOf: (series) => labels.get(series.job) ?? series.job,
  toneOf: (series) => tones.get(series.job),
  fetch: (query) => getJson(api, { job, sweep, ...query }).catch((error) => error),
};

function drawLegend({ jobs }) {
  const entries = jobs.map(({ id, name }) => {
    if (!tones.has(id)) tones.set(id, tone(tones.size));
    labels.set(id, jobs.some((other) => other.name === name && other.id !== id) ? `${name} (${id})` : name);
    const swatch = element("i", "");
    swatch.style.color = tones.get(id);
    return element("li", "", swatch, Object.assign(element("a", "", labels.get(id)), { href: `${jobsPath}${id}/` }));
  });
  if (!parts.legend.contains(document.activeElement)) parts.legend.replaceChildren(...entries);
  mayHaveChanged ||= jobs.some(({ state }) => !ENDED.includes(state));
}

const refresh = setUpCurves(root, parts, lines, { height: 260, onReply: drawLegend });
refresh();
// The socket speaks for every job of the workspace, so it only says that the next poll is worth making.
connect("/ws/jobs/", { onMessage: () => (mayHaveChanged ||= Boolean(sweep)) });
setInterval(() => {
  if (!mayHaveChanged) return;
  mayHaveChanged = false;
  refresh();
}, POLL_MS);
