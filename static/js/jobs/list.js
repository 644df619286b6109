// The job list's selection, which outlasts a refresh of the rows and a change of the filters.

import { element, partsOf } from "../logs/dom.js";

const bar = document.getElementById("selection");
const parts = partsOf(bar);
const selected = new Set();
const rowBoxes = () => [...document.querySelectorAll("tbody [data-selects]")];

function draw() {
  const boxes = rowBoxes();
  for (const box of boxes) box.checked = selected.has(box.value);
  const checked = boxes.filter((box) => box.checked).length;
  const all = document.getElementById("select-all");
  if (all) Object.assign(all, { checked: checked === boxes.length, indeterminate: checked > 0 && checked < boxes.length });

  const unseen = selected.size - checked;
  const count = interpolate(gettext("%s selected"), [selected.size]);
  parts.count.textContent = unseen ? interpolate(gettext("%s, of which %s not shown"), [count, unseen]) : count;
  parts.ids.replaceChildren(...[...selected].map((value) => Object.assign(element("input", ""), { type: "hidden", name: "job", value })));
  for (const link of bar.querySelectorAll("[data-takes-jobs]")) link.search = new URLSearchParams([...selected].map((id) => ["job", id]));
  bar.elements.query.value = location.search;
  bar.hidden = selected.size === 0;
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-selects]")) return;
  for (const box of target.id === "select-all" ? rowBoxes() : [target]) selected[target.checked ? "add" : "delete"](box.value);
  draw();
});
bar.addEventListener("reset", (event) => {
  event.preventDefault();
  selected.clear();
  draw();
});
document.addEventListener("htmx:afterSettle", draw);
document.addEventListener("htmx:afterSwap", draw);
addEventListener("pageshow", draw);

// The list shows times in the browser's zone, so its days are that zone's too.
const filters = document.getElementById("filters");
const { since, until, time_zone: zone } = filters.elements;
filters.addEventListener("input", () => {
  zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  zone.disabled = !since.value && !until.value;
}, { capture: true });
