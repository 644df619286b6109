// Keeps what was typed in the browser's history entry, so that it survives a reload or a visit to another page.
// A copy is stashed for the way through the sign-in page, which ends in a new entry.

import { interrupted, stash } from "../stash.js";

const DELAY_MS = 400; // Browsers limit how often a history entry may be rewritten.
// Pasted lines may hold secrets, too. A secret that the server has sealed is kept, in the history alone.
const PRIVATE = "[data-row]:has([name$='.secret']:checked) [name$='.value'], [name$='_paste.lines']";
// What jobs/web/wizard/variables.py reads in place of a sealed value.
const INHERITED = "inherited";
const DROPPED = "dropped";
let timer, unsaved;

const notes = () => document.getElementById("notes");

export function saveDraft(form) {
  const values = new URLSearchParams(new FormData(form));
  values.delete("csrfmiddlewaretoken");
  for (const input of form.querySelectorAll(PRIVATE)) {
    values.delete(input.name);
    if (input.value && input.name.endsWith(".value")) values.set(input.name.replace(/value$/, "sealed"), DROPPED);
  }
  const told = [...notes().querySelectorAll("li")].map((note) => note.textContent);
  history.replaceState({ draft: String(values), notes: told }, "");
  for (const [name, value] of [...values]) {
    if (name.endsWith(".sealed") && value && value !== INHERITED) values.set(name, DROPPED);
  }
  const signedOut = !document.getElementById("signed-out").hidden;
  stash({ draft: String(values), notes: told, user: form.dataset.user, query: location.search, interrupted: signedOut });
}

function flush() {
  clearTimeout(timer);
  if (unsaved) saveDraft(unsaved);
  timer = unsaved ? setTimeout(flush, DELAY_MS) : null;
  unsaved = null;
}

export function keepDraft(form) {
  unsaved = form;
  if (!timer) flush();
}

addEventListener("beforeunload", flush);

function stashedDraft(form) {
  const stashed = interrupted();
  return stashed?.user === form.dataset.user && ["", stashed.query].includes(location.search) ? stashed : null;
}

// Also shows an import's notes again.
export function keptDraft(form) {
  const kept = history.state?.draft ? history.state : stashedDraft(form);
  if (!kept) return null;
  const items = (kept.notes ?? []).map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  notes().querySelector("ul").replaceChildren(...items);
  notes().hidden = !items.length;
  return new URLSearchParams(kept.draft);
}
