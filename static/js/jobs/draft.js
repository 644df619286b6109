// Keeps what was typed in the browser's history entry, so that it survives a reload or a visit to another page.

const DELAY_MS = 400; // Browsers limit how often a history entry may be rewritten.
const TOKEN = "csrfmiddlewaretoken";
// Pasted lines may hold secrets, too. A secret that the server has sealed is kept.
const PRIVATE = "[data-row]:has([name$='.secret']:checked) [name$='.value'], [name$='_paste.lines']";
let timer, unsaved;

function write(form) {
  const values = new URLSearchParams(new FormData(form));
  for (const name of [TOKEN, ...[...form.querySelectorAll(PRIVATE)].map((input) => input.name)]) values.delete(name);
  history.replaceState({ draft: String(values) }, "");
}

function flush() {
  clearTimeout(timer);
  if (unsaved) write(unsaved);
  timer = unsaved ? setTimeout(flush, DELAY_MS) : null;
  unsaved = null;
}

export function keepDraft(form) {
  unsaved = form;
  if (!timer) flush();
}

addEventListener("beforeunload", flush);

export function keptDraft(form) {
  if (!history.state?.draft) return null;
  const values = new URLSearchParams(history.state.draft);
  values.set(TOKEN, form.elements[TOKEN].value);
  return values;
}
