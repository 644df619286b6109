// Plots one job's curves.

import { connect } from "../live.js";
import { setUpCurves } from "./curve-grid.js";
import { getJson, partsOf, rankLabel } from "./dom.js";

const root = document.getElementById("curves");
const parts = partsOf(root);

function attemptLabel({ job, attempt }) {
  const label = interpolate(gettext("Attempt %s"), [attempt]);
  return job === root.dataset.job ? label : `${job} · ${label}`;
}

const lines = {
  keyOf: ({ name }) => name,
  labelOf(series, all) {
    const several = all.some(({ job, attempt }) => attempt !== series.attempt || job !== root.dataset.job);
    return several ? `${attemptLabel(series)} · ${rankLabel(series.rank)}` : rankLabel(series.rank);
  },
  fetch(query) {
    const chosen = JSON.parse(parts.attempt.value || "{}");
    return getJson(root.dataset.api, { keys: parts.keys.value, ...chosen, ...query }).catch((error) => error);
  },
};

function offerAttempts({ attempts }) {
  const select = parts.attempt;
  select.hidden = attempts.length < 2;
  if (select.length === attempts.length + 1) return;
  const { value } = select;
  const options = attempts.map((each) => new Option(attemptLabel(each), JSON.stringify(each)));
  select.replaceChildren(new Option(gettext("Latest attempts"), ""), ...options);
  select.value = value;
}

const refresh = setUpCurves(root, parts, lines, { height: 150, onReply: offerAttempts });
parts.keys.form.addEventListener("submit", (event) => event.preventDefault());
parts.keys.form.addEventListener("change", refresh);
connect(root.dataset.socket, { onOpen: refresh, onMessage: refresh });
